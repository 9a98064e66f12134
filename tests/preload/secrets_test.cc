#include "preload/stacks/secrets.h"

#include <gtest/gtest.h>

namespace vramtrace::preload {
namespace {

TEST(Secrets, OrdinaryLinesAreKept) {
  for (const char* line : {
           R"(x = torch.empty(n, device="cuda"))",
           R"(model = AutoModel.from_pretrained("meta-llama/Llama-3.1-8B-Instruct").to('cuda:0'))",
           R"(tokens = batch["input_ids"].to("cuda")  # move it)",
           R"(keys = torch.einsum("bhd,bhe->bde", k, v))",
           R"(out = model(tokenizer("it's", return_tensors="pt")))",
           R"(text = "never closed \)",
       }) {
    EXPECT_EQ(WithoutSecrets(line), line);
  }
}

TEST(Secrets, LikelyCredentialsAreRemoved) {
  EXPECT_EQ(WithoutSecrets(R"(load("gpt2", token="abc", device="cuda"))"),
            R"(load("gpt2", token="...", device="cuda"))");
  EXPECT_EQ(WithoutSecrets(R"(run({"API_KEY": 'a\'b'}))"), R"(run({"API_KEY": '...'}))");
  EXPECT_EQ(WithoutSecrets(R"(load("hf_QWERTYuiopASDFGHjklzXCVB"))"), R"(load("..."))");
  EXPECT_EQ(WithoutSecrets(R"(load("s3://me:pw@bucket/x"))"), R"(load("..."))");
  EXPECT_EQ(WithoutSecrets(R"(main("--hf-token=abc"))"), R"(main("..."))");
  EXPECT_EQ(WithoutSecrets("train()  # password: abc"), "train()  #...");
}

}  // namespace
}  // namespace vramtrace::preload
