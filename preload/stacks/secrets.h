#ifndef VRAMTRACE_PRELOAD_STACKS_SECRETS_H_
#define VRAMTRACE_PRELOAD_STACKS_SECRETS_H_

#include <string>
#include <string_view>

namespace vramtrace::preload {

// Replaces with "..." each string literal or comment that may hold a credential: one that follows a
// name such as `token` or `password`, has a long random-looking word, or is a URL with a user or a
// query in it.
std::string WithoutSecrets(std::string_view source_line);

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_STACKS_SECRETS_H_
