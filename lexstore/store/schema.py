"""The tables of the current store format. The revisions in `migrations/` create them."""

from sqlalchemy import (
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

APPLICATION_ID = 0x4C455853  # "LEXS", in the file's header
FORMAT_VERSION = 2  # PRAGMA user_version; each revision raises it
PAGE_SIZE = 8192

metadata = MetaData()


def _create_required_column(name: str, column_type: type, primary_key: bool = False) -> Column:
    return Column(name, column_type, nullable=False, primary_key=primary_key)


properties = Table(
    "properties",
    metadata,
    _create_required_column("name", Text, primary_key=True),
    _create_required_column("value", Text),  # JSON
    sqlite_with_rowid=False,
)

sources = Table(
    "sources",
    metadata,
    _create_required_column("id", Integer, primary_key=True),
    _create_required_column("name", Text),  # a path relative to the store, <stdin> or <python>
    UniqueConstraint("name"),
)

documents = Table(
    "documents",
    metadata,
    # never reused; a changed document gets a new one
    _create_required_column("id", Integer, primary_key=True),
    _create_required_column("source_id", Integer),
    Column("key", Text),  # what identifies it within its source; NULL for appended documents
    _create_required_column("name", Text),
    _create_required_column("hash", LargeBinary),
    _create_required_column("metadata", Text),  # a JSON object
    _create_required_column("tokens", Integer),
    Index("documents_by_key", "source_id", "key"),
    Index("documents_by_hash", "hash"),
    sqlite_autoincrement=True,
)

# How many documents have a cell of each form (see `conditions/cells.py`) under each heading.
metadata_columns = Table(
    "metadata_columns",
    metadata,
    _create_required_column("heading", Text, primary_key=True),
    _create_required_column("form", Text, primary_key=True),
    _create_required_column("document_count", Integer),
    sqlite_with_rowid=False,
)

# The ISO 8601 date or the number in each cell that SQLite cannot read, so that no query parses it again.
metadata_values = Table(
    "metadata_values",
    metadata,
    _create_required_column("document_id", Integer, primary_key=True),
    _create_required_column("heading", Text, primary_key=True),
    # with the day first or with a decimal point, if the cell has two readings
    _create_required_column("value", Text),
    Column("alternative_value", Text),  # NULL if the cell has one reading
    sqlite_with_rowid=False,
)

# The previous metadata of updated documents, logged by a trigger until the two tables above are refreshed.
metadata_changes = Table(
    "metadata_changes",
    metadata,
    _create_required_column("document_id", Integer, primary_key=True),
    _create_required_column("old_metadata", Text),
)

# The token stream. A chunk lies within one document, and a document's chunks follow each other by id.
chunks = Table(
    "chunks",
    metadata,
    # segment << SEGMENT_BITS | index in the segment
    _create_required_column("id", Integer, primary_key=True),
    _create_required_column("document_id", Integer),  # 0 in the emptied row of a removed document
    _create_required_column("position", Integer),  # tokens before it in the document, boundaries not counted
    _create_required_column("given", Boolean),  # pre-tokenised: `text` is the user's tokens, joined
    # word ids as varints; 0 is a boundary and ends each document
    _create_required_column("tokens", LargeBinary),
    Column("text", LargeBinary),  # a Zstandard frame of UTF-8
    Index("chunks_by_document", "document_id"),
)

# What cannot be derived from a chunk's text. A chunk with no row has the tokeniser's matches as its tokens.
chunk_offsets = Table(
    "chunk_offsets",
    metadata,
    _create_required_column("chunk_id", Integer, primary_key=True),
    Column("token_offsets", LargeBinary),  # varint gaps between the start and end characters of its tokens
    Column("sentence_ends", LargeBinary),  # varint gaps between the indices of tokens that end a sentence
)

# Which chunks of a segment contain a word. A row covers all words after the previous row's `last_word_id`.
postings = Table(
    "postings",
    metadata,
    _create_required_column("segment", Integer, primary_key=True),
    _create_required_column("last_word_id", Integer, primary_key=True),
    # varint gaps between sorted (word id << SEGMENT_BITS | chunk index)
    _create_required_column("entries", LargeBinary),
)

words = Table(
    "words",
    metadata,
    _create_required_column("id", Integer, primary_key=True),
    _create_required_column("word", Text),
    _create_required_column("frequency", Integer),
    Column("pair_total", Integer),  # the sum of its counts in `pairs`; NULL if it is pruned
    Index("words_by_word", "word", unique=True),
)

# Hashes of the words that a pruned store keeps but that no document contains at present.
absent_words = Table(
    "absent_words",
    metadata,
    _create_required_column("hash", LargeBinary, primary_key=True),
    sqlite_with_rowid=False,
)

pairs = Table(
    "pairs",
    metadata,
    _create_required_column("word_id", Integer, primary_key=True),
    _create_required_column("context_id", Integer, primary_key=True),
    # Never NULL. NOT NULL would make SQLite copy each page that an upsert changes to a temporary file.
    Column("count", Integer),
    sqlite_with_rowid=False,
)

embeddings = Table(
    "embeddings",
    metadata,
    _create_required_column("id", Integer, primary_key=True),  # never reused
    _create_required_column("name", Text),
    _create_required_column("method", Text),
    _create_required_column("parameters", Text),  # JSON
    _create_required_column("dimension", Integer),
    _create_required_column("size", Integer),
    _create_required_column("identity", Text),  # random; ties an index cache to this embedding
    Column("corpus_state", Integer),  # the corpus's fingerprint when it was built; NULL if imported
    Column("last_document_id", Integer),
    _create_required_column("created", Text),
    _create_required_column("version", Text),  # of lexstore
    UniqueConstraint("name"),
    sqlite_autoincrement=True,
)

vectors = Table(
    "vectors",
    metadata,
    _create_required_column("embedding_id", Integer, primary_key=True),
    _create_required_column("row", Integer, primary_key=True),  # from 0
    _create_required_column("word", Text),
    Column("frequency", Integer),  # in the text it was trained on, if known
    _create_required_column("vector", LargeBinary),  # little-endian float32, not normalised
    Index("vectors_by_word", "embedding_id", "word", unique=True),
)

# The latest revision in which a row of `vectors` was written or deleted, for updating an index in place.
vector_changes = Table(
    "vector_changes",
    metadata,
    _create_required_column("embedding_id", Integer, primary_key=True),
    _create_required_column("row", Integer, primary_key=True),
    _create_required_column("revision", Integer),
    Index("vector_changes_by_revision", "embedding_id", "revision"),
    sqlite_with_rowid=False,
)

# FastText's n-gram rows.
buckets = Table(
    "buckets",
    metadata,
    _create_required_column("embedding_id", Integer, primary_key=True),
    _create_required_column("bucket", Integer, primary_key=True),
    _create_required_column("vector", LargeBinary),
)

# The other data of an embedding, as NumPy arrays split into parts along their first axis.
arrays = Table(
    "arrays",
    metadata,
    _create_required_column("embedding_id", Integer, primary_key=True),
    _create_required_column("name", Text, primary_key=True),
    _create_required_column("first_row", Integer, primary_key=True),
    _create_required_column("dtype", Text),
    _create_required_column("shape", Text),  # JSON, of the whole array
    _create_required_column("data", LargeBinary),
)
