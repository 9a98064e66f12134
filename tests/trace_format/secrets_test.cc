#include "trace_format/secrets.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

namespace vramtrace {
namespace {

TEST(SecretsInPython, WhatIsKnownToBeHarmlessStays) {
  for (const char* line : {
           R"x(x = torch.empty(n, device="cuda").to('cuda:0').to(f"cuda:{args.rank}"))x",
           R"x(with tf.device("/device:GPU:0"): y = tf.cast(x, "bfloat16"))x",
           R"x(ids = batch["input_ids"][0]['layer12'] + get()["HF_TOKEN"])x",
           R"x(keys = torch.einsum("bhd,bhe->bde", k, v) + np.einsum("ij,jk", a, b))x",
           R"x(x = rearrange(x, 'b (h d) ... -> b h d ...', h=8))x",
           R"x(out = model(**tokenizer(text, return_tensors="pt"), name=""))x",
       }) {
    EXPECT_EQ(HideSecretsInPython(line), line);
  }
}

TEST(SecretsInPython, EveryOtherLiteralAndCommentGoes) {
  for (const auto& [source, expected] : std::to_array<std::pair<const char*, const char*>>({
           {R"x(load("gpt2", token="abc", device="cuda"))x",
            R"x(load("...", token="...", device="cuda"))x"},
           {R"x(run({"API_KEY": 'a\'b'}, rb'x'))x", R"x(run({"...": '...'}, rb'...'))x"},
           {R"x(f(["secret"], x in ["secret"], d["a b"]))x",
            R"x(f(["..."], x in ["..."], d["..."]))x"},
           {R"x(return["secret"])x", R"x(return["..."])x"},
           {R"x(users["hf_QWERTYuiopASDFGHjklzXCVB"])x", R"x(users["..."])x"},
           {R"x(f("cuda:hunter2", f"cuda:{'secret'}"))x", R"x(f("...", f"..."))x"},
           {"train()  # it's abc\nf('#')", "train()  \nf('...')"},
           {"a = '''one\r\n\r\nkey = two # '\r\n''' + f(x)", "a = '''...\r\n\r\n...\r\n''' + f(x)"},
           {"a = 'one\\\ntwo' + f(x)", "a = '...\n...' + f(x)"},
           {R"x(f"{d["secret"]:'>{n}} {{" + g(f'{x:#x}'))x", R"x(f"..." + g(f'...'))x"},
           {"a = 'never closed\nb = 'x", "a = '...\nb = '..."},
           {R"x(text = "\)x", R"x(text = "...)x"},
       })) {
    EXPECT_EQ(HideSecretsInPython(source), expected);
  }
}

TEST(SecretsInPython, AnyBytesKeepTheirLines) {
  std::mt19937 random(1);
  constexpr std::string_view kAlphabet = "\"\"''f{}:#\\\n[]a =";
  for (int round = 0; round < 20'000; ++round) {
    std::string source(random() % 24, ' ');
    for (char& c : source) c = kAlphabet[random() % kAlphabet.size()];
    ASSERT_EQ(std::ranges::count(HideSecretsInPython(source), '\n'),
              std::ranges::count(source, '\n'))
        << source;
    HideSecretsInText(source);
  }
}

TEST(SecretsInText, OrdinaryNamesAndErrorsStay) {
  for (const char* text : {
           "train",
           "évaluation",
           "eval/val2 epoch=3 lr=1e-4",
           "next token",
           "KeyError: 'labels'",
           "fold 2/5, layer12.mlp",
           "=SUM(A1), <b>",
           "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00MiB (GPU 0; it's "
           "full)",
           "RuntimeError: mat1 and mat2 shapes cannot be multiplied (64x128 and 256x10) in conv2d "
           "at 0x7f00",
       }) {
    EXPECT_EQ(HideSecretsInText(text), text);
  }
}

TEST(SecretsInText, WhatCouldCarryACredentialGoes) {
  for (const auto& [text, expected] : std::to_array<std::pair<const char*, const char*>>({
           {"load https://me:pw@host/m.pt?sig=abc now", "load https://... now"},
           {"db me:pw@tcp(db:3306)/x", "db ..."},
           {"user=me host=db", "user=... host=..."},
           {"Invalid hf_QWERTYuiopASDFGHjklzXCVB given", "Invalid ... given"},
           {"id 89abcdef-89ab-4def-8123-456789abcdef", "id ..."},
           {"KeyError: 'open sesame' on 'cuda:0'", "KeyError: '...' on 'cuda:0'"},
           {"bad b'sesame", "bad b'..."},
           {"Incorrect API key provided: sesame", "Incorrect API key ..."},
           {"login --token sesame", "login --token ..."},
           {"password:1234 sesame", "password:..."},
           {"Authorization: Bearer sesame", "Authorization: ..."},
       })) {
    EXPECT_EQ(HideSecretsInText(text), expected);
  }
}

}  // namespace
}  // namespace vramtrace
