import tensorflow as tf

LIMIT = 256  # fix: LIMIT = NUMBER
(gpu,) = tf.config.list_physical_devices("GPU")
tf.config.set_logical_device_configuration(gpu, [tf.config.LogicalDeviceConfiguration(LIMIT)])
table = [tf.fill([25 << 20], 1.0) for _ in range(5)]  # blamed
