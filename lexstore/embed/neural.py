"""word2vec and FastText, trained by gensim on the token stream.

With one worker, the vectors are those that gensim gives for the same sentences and seed.
"""

import math
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import redirect_stderr, suppress
from numbers import Real
from typing import Any

import numpy as np
from gensim.models import FastText, Word2Vec
from gensim.models.callbacks import CallbackAny2Vec

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError
from lexstore.common.progress import track_progress
from lexstore.common.stream import TokenStream, TrainingCorpus
from lexstore.common.system.memory import MemoryBudget
from lexstore.common.warning_log import log_warning
from lexstore.embed.compact_buckets import CompactKeyedVectors
from lexstore.embed.fasttext import ROTATION_ARRAY, NgramSettings
from lexstore.embed.options import get_parameter_option, list_unsupported_options, resolve_parameter_values
from lexstore.embed.sentences import StreamStatistics, check_contexts, iterate_sentences, scan_stream
from lexstore.embed.trained import TrainingResult

_INTEGER_PARAMETERS = ("dim", "window", "min_count", "epochs", "negative", "seed", "workers")
_NGRAM_PARAMETERS = ("min_n", "max_n", "buckets")
_OBJECTIVE_PARAMETERS = ("skip_gram", "sample")
_POLL_INTERVAL_SECONDS = 0.2


class Word2VecTrainer:
    """The `Trainer` for word2vec."""

    method = "word2vec"

    def resolve_parameters(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return the parameters of `train`: `options` validated, with defaults for those that are not set."""
        if self._has_subwords(options):
            raise InputError(f"word2vec has no subwords: use {format_argument('method', 'fasttext')}")
        return self._resolve_values(options, _INTEGER_PARAMETERS, self.method)

    def train(
        self, corpus: TrainingCorpus, budget: MemoryBudget, parameters: Mapping[str, Any]
    ) -> TrainingResult:
        """Return the vectors of `corpus`, trained with `parameters`. gensim is not bounded by `budget`."""
        max_frequency, min_count = corpus.stream.frequency.max(), parameters["min_count"]
        if max_frequency < min_count:
            raise InputError(
                f"no word occurs {min_count:,} times (the most frequent: {max_frequency:,}): "
                f"lower {format_argument('min_count')}"
            )
        statistics = scan_stream(corpus.stream, min_count)
        check_contexts(corpus, statistics, self.method, min_count)
        if parameters["workers"] > 1:
            log_warning(
                f"{self.method} on {parameters['workers']:,} workers can give vectors that differ from run "
                f"to run, even with the same seed: pass {format_argument('workers', 1)} for repeatable ones"
            )
        model = self._fit_model(corpus, statistics, parameters)
        if not model.syn1neg.any():  # the output weights stay zero until a pair of words is trained on
            sample = parameters["sample"]
            error_detail = f"subsampling with sample={sample} left {self.method} no pair of words to train on"
            if sample != get_parameter_option(self.method, "sample").default:
                raise InputError(f"{error_detail}: pass {format_argument('sample', 0)}, or add text")
            log_warning(f"{error_detail}, so this small corpus is trained without subsampling")
            model = self._fit_model(corpus, statistics, {**parameters, "sample": 0})
        return self._create_result(model.wv)

    def _has_subwords(self, options: Mapping[str, Any]) -> bool:
        return bool(resolve_parameter_values(self.method, ["subwords"], options)["subwords"])

    def _resolve_values(
        self, options: Mapping[str, Any], integer_names: tuple[str, ...], description: str
    ) -> dict[str, Any]:
        """Return the parameters `integer_names`, then `skip_gram` and `sample`, from `options`.

        Raise `InputError`, which names the method by `description`, if `options` sets any other parameter.
        """
        parameters = resolve_parameter_values(self.method, [*integer_names, *_OBJECTIVE_PARAMETERS], options)
        if unsupported_names := list_unsupported_options(options, [*parameters, "subwords"]):
            raise InputError(f"{', '.join(unsupported_names)} does not apply to {description}: leave it out")
        skip_gram, sample = parameters["skip_gram"], parameters["sample"]
        if skip_gram not in (True, False):
            raise InputError(f"skip_gram must be True or False, not {skip_gram!r}")
        if not isinstance(sample, Real) or not 0 <= float(sample) < 1:
            raise InputError(
                f"sample must be 0, for no subsampling, or a fraction such as 0.001, not {sample!r}"
            )
        return parameters | {"skip_gram": bool(skip_gram), "sample": float(sample)}

    def _create_model(self, *, dim: int, skip_gram: bool, **gensim_options: Any) -> Word2Vec:
        """Return gensim's untrained model with `dim` dimensions: skip-gram if `skip_gram`, else CBOW.

        `gensim_options` are the parameters whose names are the same in gensim and `EmbedOptions`.
        """
        return Word2Vec(vector_size=dim, sg=skip_gram, **gensim_options)

    def _create_result(self, keyed_vectors: Any) -> TrainingResult:
        """Return the words, frequencies and vectors of gensim's `keyed_vectors`."""
        words = keyed_vectors.index_to_key
        frequency = np.array([keyed_vectors.get_vecattr(word, "count") for word in words], np.int64)
        return TrainingResult(words, frequency, keyed_vectors.vectors)

    def _fit_model(
        self, corpus: TrainingCorpus, statistics: StreamStatistics, parameters: Mapping[str, Any]
    ) -> Word2Vec:
        """Return gensim's model, trained with `parameters` on `corpus`, whose scan gave `statistics`."""
        frequency, word_ids = corpus.stream.frequency, statistics.word_ids
        words = corpus.get_words_by_id(word_ids)
        word_by_id = np.full(len(frequency), None, object)  # gensim skips None, as it would a rare word
        word_by_id[word_ids] = words
        model = self._create_model(**parameters)
        try:
            model.build_vocab_from_freq(dict(zip(words, frequency[word_ids].tolist(), strict=True)))
        except MemoryError:
            raise InputError(
                f"{len(words):,} vectors of {parameters['dim']:,} numbers do not fit in memory: "
                f"use a lower {format_argument('dim')}"
            ) from None
        with track_progress(
            f"Training {self.method}", model.epochs * corpus.stream.length, "tokens"
        ) as advance:
            _SentenceFeeder(corpus.stream, word_by_id, advance).train_model(model, statistics.sentence_count)
        if not math.isfinite(model.wv.vectors.sum(dtype=np.float64)):
            raise InputError(
                "training diverged, and its vectors hold NaN: "
                f"lower {format_argument('window')} or {format_argument('negative')}"
            )
        return model


class FastTextTrainer(Word2VecTrainer):
    """The `Trainer` for FastText: word2vec with character n-grams, unless `subwords` is False."""

    method = "fasttext"

    def resolve_parameters(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return the parameters of `train`: `options` validated, with defaults for those that are not set."""
        if not self._has_subwords(options):
            parameters = self._resolve_values(options, _INTEGER_PARAMETERS, "fasttext without subwords")
            objective = {name: parameters.pop(name) for name in _OBJECTIVE_PARAMETERS}  # they are stored last
            return parameters | dict.fromkeys(_NGRAM_PARAMETERS, 0) | objective
        parameters = self._resolve_values(options, _INTEGER_PARAMETERS + _NGRAM_PARAMETERS, self.method)
        if parameters["min_n"] > parameters["max_n"]:
            raise InputError(
                f"min_n ({parameters['min_n']}) must not be more than max_n ({parameters['max_n']})"
            )
        return parameters

    def _create_model(self, *, dim: int, skip_gram: bool, **gensim_options: Any) -> Word2Vec:
        ngram_settings = NgramSettings.from_parameters(gensim_options)
        gensim_options["bucket"] = gensim_options.pop("buckets")
        model = FastText(vector_size=dim, sg=skip_gram, **gensim_options)
        model.wv = CompactKeyedVectors(dim, ngram_settings)
        return model

    def _create_result(self, keyed_vectors: Any) -> TrainingResult:
        result = super()._create_result(keyed_vectors)
        result.buckets = keyed_vectors.iterate_bucket_blocks()
        result.output_transform = ROTATION_ARRAY if keyed_vectors.bucket else None
        return result


WORD2VEC = Word2VecTrainer()
FASTTEXT = FastTextTrainer()


class _TrainingCancelled(Exception):
    """The exception that ends gensim's loop over epochs."""


class _SentenceFeeder(CallbackAny2Vec):
    """The restartable sentence iterable of one training run, and the callback that cancels that run.

    gensim hangs if its iterable raises, and leaves its threads running if it is interrupted. So it runs on a
    separate thread, and is cancelled by ending the iteration.
    """

    def __init__(self, stream: TokenStream, word_by_id: np.ndarray, advance: Callable[[float], None]) -> None:
        self._stream, self._word_by_id, self._advance = stream, word_by_id, advance
        self._cancel_event = threading.Event()
        self._error: BaseException | None = None

    def train_model(self, model: Word2Vec, sentence_count: int) -> None:
        """Train `model` on the stream's `sentence_count` sentences. Raise any error from reading them."""
        with redirect_stderr(_StderrFilter(sys.stderr)), ThreadPoolExecutor(1) as executor:
            try:
                future = executor.submit(
                    model.train, self, total_examples=sentence_count, epochs=model.epochs, callbacks=[self]
                )
                while wait([future], _POLL_INTERVAL_SECONDS).not_done:  # with no timeout it can miss Ctrl-C
                    pass
                with suppress(_TrainingCancelled):
                    future.result()
            finally:
                self._cancel_event.set()
        if self._error:
            raise self._error

    def __iter__(self) -> Iterator[list[str | None]]:
        try:
            for word_ids, starts, ends in iterate_sentences(self._stream):
                words = self._word_by_id[word_ids].tolist()
                for start, end in zip(starts, ends, strict=True):
                    if self._cancel_event.is_set():
                        return
                    yield words[start:end]
                self._advance(len(word_ids))
        except Exception as error:
            self._error = error
            self._cancel_event.set()

    def on_epoch_end(self, model: Word2Vec) -> None:
        """Skip the remaining epochs of `model` if the run was cancelled."""
        if self._cancel_event.is_set():
            raise _TrainingCancelled


class _StderrFilter:
    """A text stream that drops gensim's spurious "Exception ignored" for a dot product of exactly -1."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._line_buffer = threading.local()

    def write(self, text: str) -> int:
        """Write `text` to the wrapped stream, unless it is part of that message."""
        line = vars(self._line_buffer).pop("line", "") + text
        if line.startswith("Exception ignored in") and not line.endswith("\n"):
            self._line_buffer.line = line
        elif "_inner.our_dot_" not in line and self._stream is not None:
            self._stream.write(line)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
