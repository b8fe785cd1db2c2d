"""A ChatML trainer that squeezes each image to 384 px and gives it 729 tokens."""

from typing import Annotated

from vlm_inspector.encoding import Batch, Fate, Grid, Patches, Rejection, Visual
from vlm_inspector.recipes import Recipe, chatml
from vlm_inspector.recipes.draft import Draft, Fill, content, index_of
from vlm_inspector.recipes.options import Length, Options, option
from vlm_inspector.recipes.padding import padded_tensors
from vlm_inspector.vocab import numbered, qwen_vocabulary


class MyOptions(Options, frozen=True, kw_only=True):
    max_length: Annotated[Length, option("Longer rows are cut", "model_max_length")] = 2048


class MyRecipe(Recipe):
    name, model, trainer = "my-recipe", "SigLIP with Qwen2", "our train.py 1.0"
    options_type = MyOptions
    control_tokens = (chatml.END_OF_TEXT, chatml.START, chatml.END, "<image>")

    def default_vocabulary(self):
        return qwen_vocabulary(numbered(chatml.FIRST_ADDED_ID, self.control_tokens))

    def encode(self, sample):
        draft, labelled = Draft(self.vocabulary), []
        for index, turn in enumerate(sample.turns):  # one write for each string that the trainer tokenizes
            is_answer = turn.role == "assistant"
            header, *rest = chatml.turn_parts(turn.role, [content(turn.text, index, is_answer)], index)
            draft.write([header])
            labelled += [draft.write(rest)] * is_answer

        images, image_id = sample.indices_of("image"), self.ids["<image>"]
        markers = list(index_of(draft.tokens, image_id))
        if len(markers) != len(images):
            raise Rejection(Fate.STOPS, f"{len(markers)} markers for {len(images)} images", "placeholder-mismatch")
        for image in images:
            self.opened(sample.media[image])  # rejects the row if the file is missing or corrupt
        fills = {
            at: [Fill(image_id, 729, image, Patches(0, 27, 27))] for at, image in zip(markers, images, strict=True)
        }
        visuals = [Visual(image, (Grid("image", 384, 384),), 729, "27 × 27 patches") for image in images]

        encoding = draft.finish(fills, visuals)
        encoding.trained = draft.placed(labelled)
        encoding.cut_at(self.options.max_length)
        return encoding

    def collate(self, samples, encodings):
        return Batch(padded_tensors(encodings, self.ids[chatml.END_OF_TEXT]))
