add_subdirectory(fake_gpu)
