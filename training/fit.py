"""`mvpn train`: corpora and a recipe in, a saved model out."""

import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from transformers import PrinterCallback, ProgressCallback, set_seed

from ..auto import MVPNForTokenClassification, MVPNProcessor
from ..corpora.corpus import Corpus
from ..corpora.examples import labellers_of
from ..corpora.pictures.census import count_pictures, entity_types
from ..hub.files import digest
from ..inputs.posts import Post
from ..inputs.tags import bio_labels
from .arguments import training_arguments
from .assembly import assemble, encoder_config
from .cache import CachedRows, FeatureCache
from .calibration import fit_on_validation
from .data import RunData, gather
from .epochs import EpochLog, KeepBest, SpareCheckpoints
from .recipes import Recipe
from .record import example_output, run_record
from .run_folder import RunFolder
from .seen_inputs import (
    PICTURE_LABELS,
    context_cutter,
    has_enough_writing,
    is_enough,
    narrowed,
    usual_relevance,
)
from .starting_model import StartingModel
from .trainer import MVPNTrainer
from .worth import worth_in_words, worth_of_inputs

logger = logging.getLogger("mvpn")


def train(
    data: Corpus | Sequence[Corpus],
    output_dir: str | Path,
    recipe: Recipe,
    cache_dir: str | Path | None = None,
    overwrite: bool = False,
    keep_checkpoints: bool = False,
) -> dict[str, Any]:
    """Train, save the best epoch in `output_dir`, and return its validation scores.

    An interrupted run resumes when it is called again with the same data and recipe.
    """
    corpora = [data] if isinstance(data, Corpus) else list(data)
    with RunFolder(output_dir, overwrite) as folder:
        start = StartingModel.of(recipe)
        posts, types, recipe = _read_data(corpora, recipe, start)
        if labeller := labellers_of(posts.validation):
            logger.info(
                f"No post has gold labels, so every score is agreement with {labeller}, not accuracy."
            )
        kept = start.kept_types(types, recipe.drop_types) if start else []
        lengths = [len(post.tokens or ()) for post in posts.training]
        args = training_arguments(recipe, folder.path, lengths, encoder_config(recipe).num_hidden_layers)
        resumed = folder.claim(digest(asdict(recipe), args.world_size, posts.digest()), args)
        logger.setLevel(logger.level if args.process_index == 0 else logging.ERROR)

        if start and kept:
            start.add_own_entities(posts.training, kept, args.device, cache_dir)
        set_seed(args.seed)
        model, processor = assemble(recipe, bio_labels([*types, *kept]), posts.word_style)
        training, validation = _make_rows(model.to(args.device), processor, posts, recipe, cache_dir)
        folder.begin()
        trainer = MVPNTrainer(
            model, args, processor, recipe.tuning(), train_dataset=training, eval_dataset=validation
        )
        trainer.unscored_types = kept
        progress = _run(trainer, recipe, resumed, keep_checkpoints)

        scores = fit_on_validation(trainer, validation, posts.validation, cache_dir)
        worth = worth_of_inputs(trainer, posts.validation, cache_dir)
        record = run_record(corpora, recipe, args, posts, start) | progress
        record |= {"kept_types": kept, "worth": worth, "example": example_output(model, processor)}
        model.config.run = record | {"validation": scores, "weights": model.classifier.digest()}
        if args.should_save:
            model.save_pretrained(folder.path, processor=processor)
        trainer.accelerator.wait_for_everyone()
        folder.finish(keep_checkpoints)
    if args.push_to_hub:
        trainer.push_to_hub()
    for line in worth_in_words(worth):
        logger.info(line)
    best = f" (epoch {progress['best_epoch']:.4g}, the best)" if progress["best_epoch"] else ""
    against = f", as agreement with {labeller}" if labeller else ""
    logger.info(f"Saved {folder.path}{best}. Validation F1: {100 * scores['f1']:.2f}{against}.")
    return scores


def _read_data(
    corpora: Sequence[Corpus], recipe: Recipe, start: StartingModel | None
) -> tuple[RunData, set[str], Recipe]:
    """The posts, their entity types, and the recipe as far as they can teach it."""
    has_picture_layers = start is not None and start.config.layout.visual
    style = start.word_style() if start else None
    posts = gather(corpora, recipe.validation_share, has_picture_layers or recipe.uses_pictures, style)
    types = entity_types(posts.training, posts.validation)
    if not types:
        raise ValueError(f"{corpora[0].data} has no entities to learn.")
    if posts.has_names_across_lines() or (start and start.config.names_cross_lines):
        logger.info("Names that this model learns from cross a line break, so its own may too.")
        recipe = replace(recipe, names_cross_lines=True)
    census = count_pictures(posts.training)
    if has_picture_layers:
        has_context = recipe.use_context and is_enough(census.contexts, census.posts, "a context")
        has_names = recipe.use_picture_entities and is_enough(
            census.picture_entities, census.posts, PICTURE_LABELS
        )
        return (
            posts,
            types,
            replace(recipe, use_context=has_context, use_writing=False, use_picture_entities=has_names),
        )
    return posts, types, narrowed(recipe, posts.training, census)


def _make_rows(
    model: MVPNForTokenClassification,
    processor: MVPNProcessor,
    posts: RunData,
    recipe: Recipe,
    cache_dir: str | Path | None,
) -> tuple[CachedRows, CachedRows]:
    """Do the frozen work, and settle what only the pictures can tell: the writing and the usual relevance."""
    config = model.config

    def rows(split: Sequence[Post], name: str, in_pictures: bool) -> CachedRows:
        return FeatureCache(model, processor, cache_dir).rows(split, name, in_pictures)

    if recipe.use_writing:
        config.use_writing = has_enough_writing(posts.training, processor.scenes, cache_dir)
    training = rows(posts.training, "the training posts", recipe.use_picture_entities)
    if config.layout.relevance:
        config.default_relevance = usual_relevance(training.rows, config)
    validation = rows(posts.validation, "the validation posts", in_pictures=False)
    validation.rows.sort(key=lambda row: len(row.input_ids))
    processor.scenes.unload()

    logger.info(config.layout.summary())
    if errors := training.picture_errors + validation.picture_errors:
        logger.warning(f"{len(errors):,} pictures are left out. The first: {errors[0]}")
    if limit := config.layout.context_pieces:
        contexts = [post.context for post in posts.training if post.context]
        cut = sum(map(context_cutter(processor.tokenizer, limit), contexts))
        logger.info(f"{cut:,} of {len(contexts):,} training posts' contexts are cut at {limit} pieces.")
    return training, validation


def _run(
    trainer: MVPNTrainer, recipe: Recipe, resumed: Path | None, keep_checkpoints: bool
) -> dict[str, Any]:
    """Train to the end, or until validation stops improving. The model is left with its best weights."""
    best = KeepBest(recipe.early_stopping, resumed)
    for stock in (PrinterCallback, ProgressCallback):
        trainer.remove_callback(stock)
    trainer.add_callback(EpochLog())
    trainer.add_callback(best)
    names_checkpoints = keep_checkpoints or recipe.arguments.keys() & {"save_strategy", "save_steps"}
    if trainer.args.world_size == 1 and not names_checkpoints:  # Several processes' clocks would disagree.
        trainer.add_callback(SpareCheckpoints())
    if resumed:
        logger.info(f"Resuming from {resumed}.")
    start = time.monotonic()
    trainer.train(resume_from_checkpoint=resumed and str(resumed))
    return {"best_epoch": best.best_epoch, "seconds": None if resumed else round(time.monotonic() - start)}
