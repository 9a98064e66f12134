import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

model = GPT2LMHeadModel(GPT2Config(n_layer=2, n_embd=256, n_head=4, vocab_size=4096))
tokens = torch.zeros(128, dtype=torch.long)
data = [{"input_ids": tokens, "labels": tokens}] * 160
arguments = TrainingArguments(
    "out", num_train_epochs=2, logging_steps=5, eval_strategy="epoch", save_strategy="no"
)
Trainer(model, arguments, train_dataset=data, eval_dataset=data[:80]).train()
