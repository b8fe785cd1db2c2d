"""How much input is accepted. Each limit is well above what people train on."""

ROW_CHARACTERS = 2_000_000
ROW_TURNS = 10_000
ROW_MEDIA = 1_000
ROW_TOKENS = 20_000_000
TILES = 256
SAMPLED_FRAMES = 4_096
ROW_BYTES = 64 << 20  # one JSON or CSV row, with any base64 media in it
JSON_DEPTH = 100
UNPACKED_BYTES = 16 << 30  # of a zip or gzip file
UNPACKED_RATIO = 200  # unpacked to packed size, once past UNPACKED_FREELY
UNPACKED_FREELY = 64 << 20
ZIP_MEMBERS = 500_000
INSPECTED_ROWS = 10_000  # the inspect command holds every row; an audit has no limit
DUMP_BYTES = 4 << 30  # of the tensors in a dumped batch
VIDEO_FRAMES = 1_000_000
VIDEO_HOURS = 24
PREVIEW_PIXELS = 64_000_000  # of the pictures that one request draws
COLUMN_BYTES = 1 << 30  # of the Parquet or Arrow rows that are read at once, with repeated values spelled out
MEDIA_CACHE_BYTES = 512 << 20  # of what is remembered about media files between runs

# The app's.
UPLOAD_BYTES = 4 << 30
REQUEST_BYTES = 80 << 20  # of any other request
API_TOKENS = 4_000_000  # in one reply
CALLS_RUNNING, CALLS_WAITING = 16, 64  # of each function that the page calls
DECODER_SECONDS = 60
DECODER_BYTES = 4 << 30
KEPT_HOURS, KEPT_HOURS_LOCALLY = 2, 24  # of an upload
