#include "tools/analysis/call_sites.h"

#include <gtest/gtest.h>

#include "tests/support/trace_builder.h"

namespace vramtrace {
namespace {

constexpr const char* kTorch = "/v/lib/python3.12/site-packages/torch/nn/linear.py";
constexpr const char* kModel = "/usr/lib/python3/dist-packages/timm/resnet.py";

// Takes files outermost first, and gives "user|package".
std::string Chosen(std::initializer_list<const char*> files) {
  TraceBuilder builder;
  StackId stack = 0;
  for (const char* file : files) stack = builder.Stack(file, 1, stack);
  const auto trace = builder.Open();
  const CallSite site = SiteResolver(trace->catalog()).Describe(stack);
  return (site.user ? site.user->short_path : "") + "|" +
         (site.package ? site.package->short_path : "");
}

TEST(SiteResolver, TheUsersLineIsTheirInnermost) {
  EXPECT_EQ(Chosen({"/p/train.py", kTorch, "/p/models/net.py", kTorch}), "models/net.py|");
  EXPECT_EQ(Chosen({"/p/train.py", "/usr/lib/python3.10/copy.py", "<frozen abc>"}), "train.py|");
  EXPECT_EQ(Chosen({"<python-input-3>", kTorch}), "<python-input-3>|");
  EXPECT_EQ(Chosen({"<string>", kTorch}), "<string>|");
}

TEST(SiteResolver, GeneratedCodeIsNotTheUsers) {
  for (const char* generated :
       {"<eval_with_key>.7", "<string>", "/tmp/torchinductor_me/x.py",
        "/cache/2k/c2kabcdefghijklmnopqrstuvwxyz234567abcdefghijklmnopq.py"}) {
    EXPECT_EQ(Chosen({"/p/train.py", kTorch, generated}), "train.py|") << generated;
  }
}

TEST(SiteResolver, AnInstalledModelIsShownToo) {
  EXPECT_EQ(Chosen({"/p/train.py", kModel, kTorch}), "train.py|timm/resnet.py");
  EXPECT_EQ(Chosen({kModel, "/p/callback.py", kTorch}), "callback.py|");
}

TEST(SiteResolver, WithoutAnyUsersCodeItIsTheInnermostFrame) {
  EXPECT_EQ(Chosen({"/v/bin/serve", kModel, kTorch}), "torch/nn/linear.py|timm/resnet.py");
  EXPECT_EQ(Chosen({"/v/bin/serve", kModel}), "timm/resnet.py|");
  EXPECT_EQ(Chosen({}), "|");
}

}  // namespace
}  // namespace vramtrace
