#ifndef VRAMTRACE_PRELOAD_POOLS_PYTHON_API_H_
#define VRAMTRACE_PRELOAD_POOLS_PYTHON_API_H_

#include <cstddef>
#include <cstdint>
#include <optional>

namespace vramtrace::preload {

// The little that an adapter needs of CPython's stable ABI, found in the running interpreter. The
// caller holds the GIL. Methods that return an object return a new reference.
class PythonApi {
 public:
  struct Object;

  // A PyMethodDef for a function that takes keywords by the fast calling convention.
  struct Method {
    const char* name = nullptr;
    Object* (*function)(Object* self, Object* const* values, ptrdiff_t positional,
                        Object* names) = nullptr;
    int flags = 0x82;  // METH_FASTCALL | METH_KEYWORDS
    const char* documentation = nullptr;
  };

  struct Keywords {
    const PythonApi& python;
    Object* const* values;
    Object* names;

    // Zero if it is missing.
    uint64_t Integer(const char* name) const;
  };

  // Null if the interpreter lacks something.
  static const PythonApi* Find();

  Object* NewReference(Object* object) const;
  Object* NewNone() const { return NewReference(none_); }
  // {name: a module with these functions}. `methods` ends with an empty one, and is never freed.
  Object* NewDictOfModule(const char* name, Method* methods) const;
  // Takes over the reference to `second`. Null, with the error set, on failure.
  Object* Merged(Object* first, Object* second) const;

  // Nothing unless a MemoryError is being handled; zero if that has no such attribute.
  std::optional<uint64_t> OfHandledMemoryError(const char* attribute) const;

 private:
  PythonApi() = default;
  uint64_t Integer(Object* object) const;

  Object* none_ = nullptr;
  Object** memory_error_ = nullptr;
  void (*add_reference_)(Object*) = nullptr;
  void (*drop_reference_)(Object*) = nullptr;
  Object* (*new_module_)(const char*) = nullptr;
  int (*add_functions_)(Object*, Method*) = nullptr;
  Object* (*build_)(const char*, ...) = nullptr;
  Object* (*copy_dict_)(Object*) = nullptr;
  int (*update_dict_)(Object*, Object*) = nullptr;
  ptrdiff_t (*tuple_size_)(Object*) = nullptr;
  Object* (*tuple_item_)(Object*, ptrdiff_t) = nullptr;
  int (*compare_)(Object*, const char*) = nullptr;
  unsigned long long (*to_integer_)(Object*) = nullptr;
  Object* (*get_attribute_)(Object*, const char*) = nullptr;
  void (*get_handled_)(Object**, Object**, Object**) = nullptr;
  int (*is_error_of_)(Object*, Object*) = nullptr;
  void (*clear_error_)() = nullptr;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_POOLS_PYTHON_API_H_
