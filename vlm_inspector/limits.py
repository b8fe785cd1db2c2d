"""How much input is accepted. Each limit is well above what people train on."""

ROW_CHARACTERS = 2_000_000
ROW_TURNS = 10_000
ROW_MEDIA = 1_000
ROW_TOKENS = 20_000_000
TILES = 256
SAMPLED_FRAMES = 4_096
