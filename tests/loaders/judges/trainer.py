"""A real Hugging Face Trainer, which the test lets run from one checkpoint to the next."""

import queue
import threading

import torch
import transformers

saved = queue.Queue()
go_on = threading.Semaphore(0)


class Pause(transformers.TrainerCallback):
    def __init__(self, first_bad_step):
        self.first_bad_step = first_bad_step

    def on_step_end(self, args, state, control, model, **_):
        if state.global_step == self.first_bad_step:
            model.classifier.weight.data[1, 3] = float("nan")

    def on_save(self, args, state, control, **_):
        saved.put(state.global_step)
        go_on.acquire()


def start(folder, steps, save_steps, keep, first_bad_step):
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=16,
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
        max_position_embeddings=8,
    )
    arguments = transformers.TrainingArguments(
        folder,
        max_steps=steps,
        save_steps=save_steps,
        save_total_limit=keep,
        learning_rate=0.01,
        report_to=[],
        disable_tqdm=True,
        use_cpu=True,
    )
    data = [{"input_ids": torch.tensor([i, i + 1]), "labels": i % 2} for i in range(8)]
    model = transformers.BertForSequenceClassification(config)
    trainer = transformers.Trainer(
        model, arguments, train_dataset=data, callbacks=[Pause(first_bad_step)]
    )

    def train():
        go_on.acquire()
        try:
            trainer.train()
            saved.put(None)
        except Exception as error:
            saved.put(error)

    threading.Thread(target=train, daemon=True).start()


def next_checkpoint():
    """Trains until the next checkpoint is saved and old ones are deleted. None at the end."""
    go_on.release()
    step = saved.get()
    if isinstance(step, Exception):
        raise step
    return step
