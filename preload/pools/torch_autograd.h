#ifndef VRAMTRACE_PRELOAD_POOLS_TORCH_AUTOGRAD_H_
#define VRAMTRACE_PRELOAD_POOLS_TORCH_AUTOGRAD_H_

// Ties what a backward pass allocates to the node that it is running, and to the line of the
// forward pass that made that node. PyTorch numbers its nodes as it makes them.
namespace vramtrace::preload::torch {

// Whether the calling thread is inside torch.no_grad() or the like.
bool IsGradDisabled() noexcept;
// Comes first, with no lock held.
void FindGradMode() noexcept;

}  // namespace vramtrace::preload::torch

#endif  // VRAMTRACE_PRELOAD_POOLS_TORCH_AUTOGRAD_H_
