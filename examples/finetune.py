"""Trains a Llama of 1.1 billion parameters on random tokens. It takes Trainer's own options."""

from typing import Any

import torch
import transformers

library: Any = transformers
parser = library.HfArgumentParser(library.TrainingArguments)
parser.set_defaults(per_device_train_batch_size=8, max_steps=3, bf16=True, save_strategy="no")
(arguments,) = parser.parse_args_into_dataclasses()

config = library.LlamaConfig(
    hidden_size=2048, intermediate_size=5632, num_hidden_layers=22, num_key_value_heads=4
)
with torch.device("cuda"):
    model = library.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
rows = [{"input_ids": row, "labels": row} for row in torch.randint(config.vocab_size, (256, 1024))]
library.Trainer(model, arguments, train_dataset=rows).train()
