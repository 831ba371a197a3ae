"""The peers' side of each comparison, run as `python peers.py JOB ARGUMENT...`."""

import os
import sys
import tempfile

CPU_COUNT = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
GENSIM_OPTIONS = {"vector_size": 300, "window": 5, "min_count": 5, "workers": CPU_COUNT}


def train_gensim(model_name: str, epochs: str, corpus_path: str, output_path: str) -> None:
    """Train `model_name` (cbow, skip-gram or fasttext) for `epochs` in gensim's fastest mode, and save it."""
    from gensim.models import FastText, Word2Vec

    skip_gram_options = {} if model_name == "cbow" else {"sg": 1, "sample": 1e-4}
    model_class = FastText if model_name == "fasttext" else Word2Vec
    model = model_class(corpus_file=corpus_path, epochs=int(epochs), **GENSIM_OPTIONS, **skip_gram_options)
    model.wv.save_word2vec_format(output_path, binary=True)


def train_from_line_sentence(model_name: str, corpus_path: str) -> None:
    """Train `model_name` with gensim's defaults on the LineSentence file `corpus_path`."""
    from gensim.models import FastText, Word2Vec
    from gensim.models.word2vec import LineSentence

    (FastText if model_name == "fasttext" else Word2Vec)(LineSentence(corpus_path), **GENSIM_OPTIONS)


def _split_texts(texts: list[str]) -> list[list[str]]:
    return [text.split() for text in texts]


def train_hyperhyper(corpus_path: str, output_path: str) -> None:
    """Train hyperhyper's PPMI and SVD on `corpus_path`, and save the vectors to `output_path`."""
    import hyperhyper as hy

    with open(corpus_path, encoding="utf-8") as file, tempfile.TemporaryDirectory(dir=".") as directory:
        texts = hy.Corpus.from_sents(list(file), preproc_func=_split_texts, no_below=5, keep_n=None)
        bunch = hy.Bunch(f"{directory}/bunch", texts)
        vectors = bunch.svd(dim=300, keyed_vectors=True, evaluate=False, pair_args={"window": 5})
    vectors.save_word2vec_format(output_path, binary=True)


_LEADS = ", ".join(f"lead({{0}}, {distance}) OVER line" for distance in range(1, 6))
_LAGS = _LEADS.replace("lead", "lag")
_DUCKDB_QUERIES = {
    # The naive query: strings as keys, and both sides of the window.
    "plain": f"""
        CREATE TABLE pairs AS SELECT a, b, count(*) AS count FROM (SELECT a, unnest(contexts) AS b FROM (
            SELECT word AS a, [{_LEADS.format("word")}, {_LAGS.format("word")}] AS contexts
            FROM tokens WINDOW line AS (PARTITION BY n ORDER BY token_index)))
        WHERE b IS NOT NULL GROUP BY a, b""",
    # The fastest that we found: integer ids, one side, and the other side by symmetry.
    "tuned": f"""
        CREATE TABLE words AS SELECT (row_number() OVER ())::int AS id, * FROM
            (SELECT word, count(*) AS frequency FROM tokens GROUP BY word);
        CREATE TABLE pairs AS WITH forward AS MATERIALIZED (
            SELECT a, b, count(*) AS n FROM (SELECT a, unnest(contexts) AS b FROM (
                SELECT id AS a, [{_LEADS.format("id")}] AS contexts FROM tokens JOIN words USING (word)
                WINDOW line AS (PARTITION BY n ORDER BY token_index)))
            WHERE b IS NOT NULL GROUP BY a, b)
        SELECT a, b, sum(n)::bigint AS count FROM (FROM forward UNION ALL SELECT b, a, n FROM forward)
        GROUP BY a, b""",
}


def count_with_duckdb(query: str, corpus_path: str) -> None:
    """Count the pairs of `corpus_path` into a table with window functions. `query` is plain or tuned."""
    import duckdb

    with (
        tempfile.TemporaryDirectory(dir=".") as directory,
        duckdb.connect(f"{directory}/pairs.duckdb") as connection,
    ):
        connection.execute(
            """CREATE TEMP TABLE tokens AS
               SELECT n, unnest(parts) AS word, generate_subscripts(parts, 1) AS token_index
               FROM (SELECT row_number() OVER () AS n, string_split(text, ' ') AS parts FROM
                     read_csv(?, columns = {'text': 'text'}, header = false, delim = '\t', quote = ''))""",
            [corpus_path],
        )
        connection.execute(_DUCKDB_QUERIES[query])
        print(connection.execute("SELECT count(*) FROM pairs").fetchone()[0])


def load_text_vectors(path: str) -> None:
    """Read the word2vec text file at `path`."""
    from gensim.models import KeyedVectors

    KeyedVectors.load_word2vec_format(path)


def query_saved_vectors(path: str, word: str) -> None:
    """Print the neighbours of `word` from the memory-mapped vectors that this benchmark saved at `path`."""
    from gensim.models import KeyedVectors

    print(KeyedVectors.load(path, mmap="r").most_similar(word))


JOBS = {
    "gensim": train_gensim,
    "line_sentence": train_from_line_sentence,
    "hyperhyper": train_hyperhyper,
    "duckdb": count_with_duckdb,
    "load_text": load_text_vectors,
    "one_query": query_saved_vectors,
}

if __name__ == "__main__":
    JOBS[sys.argv[1]](*sys.argv[2:])
