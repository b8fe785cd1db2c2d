// Generated from the Python types by render/typedefs.py. Do not edit.

export type Advice = {
  budget: BudgetAdvice[];
  max_length: LengthAdvice[];
};

export type Answers = {
  cut: number;
  tokens_cut: number;
  total: number;
};

export type Area = {
  media: number;
  frame: number;
  grid: number;
  box: [number, number, number, number];
};

export type AuditPayload = {
  advice: Advice;
  answers: Answers;
  batch_size: number;
  conclusions: Conclusion[];
  cut: number;
  dataset_findings: Finding[];
  deep: boolean;
  fates: Record<string, number>;
  faults: FaultSummary[];
  files: string[];
  findings: Record<string, number>;
  headers_only: boolean;
  ignored: string[];
  limit: number | null;
  live: boolean;
  model: string;
  notes: string[];
  options: unknown;
  outcomes: Outcomes;
  padding: PaddingWaste[];
  partial: boolean;
  plots: Plots;
  recipe: string;
  recipe_findings: Finding[];
  rejected: number;
  rows: number;
  rows_with_errors: number;
  saved_by_setting: SavingSetting[];
  schema: number;
  seconds: number;
  task: Task | null;
  thought_tokens: number;
  tokens: TokenCounts;
  too_long: number;
  trainer: string;
  unchecked: number;
  verdict: string;
  written: string[];
};

export type BatchPayload = {
  facts: Facts | null;
  findings: Finding[];
  picture: BatchTensors | null;
  reading: string | null;
  rows: BatchRow[];
};

export type BatchRow = {
  counts: [number, number, number] | null;
  faults: RowFault[];
  visual: [number, number][];
};

export type BatchTensors = {
  lengths: number[];
  pieces: Record<number, string | number[]>;
  tensors: PackedTensor[];
};

export type Block = {
  start: number;
  stop: number;
  patches: Patches;
  areas: Area[];
};

export type BudgetAdvice = {
  boxes_moved: number;
  cut: number;
  options: Record<string, unknown>;
  rejected: number;
  tokens: TokenCounts;
  too_long: number;
  trainer_name: string;
};

export type Conclusion = {
  verdict: Verdict;
  text: string;
};

export type DiffPayload = {
  context: number;
  hunks: Hunk[];
  names: [string, string];
  pieces: (Record<number, string | number[]>)[];
};

export type DrawnMedia = {
  arithmetic: string;
  features: number | null;
  fps: number;
  frameCount: number;
  frames: number[] | null;
  grids: Grid[];
  height: number;
  key: string;
  kind: string;
  look: Look;
  name: string;
  placeholders: number;
  problem: string | null;
  used: boolean;
  width: number;
  written: number;
};

export type EncodingPayload = {
  blocks: Block[];
  fullLength: number;
  kept: [number, number][];
  length: number;
  pieces: Record<number, string | number[]>;
  retargets: Record<number, number>;
  room: number | null;
  runs: Run[];
  scored: [number, number][];
  shift: Shift;
  spans: [number, number, Kind][];
  special: number[];
  thoughts: [number, number][];
  tokens: number[];
  trained: [number, number][];
  trainedCount: number;
  visualCount: number;
};

export type Facts = {
  lines: number;
  width: number;
  positions: number;
  padding: number;
  trained: number;
  trained_padding: Record<number, number>;
  placements: Placement[];
  boundaries: number[][];
  ranks: Rank[];
  shapes: Record<string, string>;
  reading: string | null;
};

export type FaultSummary = {
  code: string;
  examples: Instance[];
  fix: string;
  once: boolean;
  rows: number;
  severity: Severity;
  what: string;
};

export type Finding = {
  code: string;
  severity: Severity;
  message: string;
  fix?: string;
  turn?: number | null;
  media?: number | null;
  positions?: [number, number][];
  rows?: number[];
  caused_by?: string | null;
  remedies?: Record<string, unknown>[];
  side?: string | null;
};

export type Grid = {
  name: string;
  view_width: number;
  view_height: number;
  columns: number;
  rows: number;
  content: [number, number, number, number];
};

export type Histogram = {
  beyond: number;
  counts: number[];
  least: number;
  median: number;
  most: number;
  p99: number;
  step: number;
};

export type Hunk = {
  kind: "labels" | "same" | "tokens";
  left: Item[];
  right: Item[];
  hidden: number;
};

export type Instance = {
  origin: Origin;
  finding: Finding;
};

export type Item = {
  index: number;
  token: number;
  count: number;
  trained: boolean;
  target: number | null;
};

export type Kind = "template" | "text" | "media" | "stop";

export type LengthAdvice = {
  options: Record<string, unknown>;
  percent: number;
  too_long: number;
  trainer_name: string;
};

export type Look = {
  upright: boolean;
  on_white: boolean;
  decoder: "av" | "decord" | "opencv" | null;
};

export type MarkPayload = {
  endsDrag: boolean;
  label: string;
  media: number;
  numbers: number[];
  places: (number[] | null)[];
  shape: "box" | "point" | "polygon";
  tokens: [number, number] | null;
  turn: number;
};

export type MarksPayload = {
  frames: string[];
  marks: MarkPayload[];
  total: number;
  wanted: number | null;
};

export type Origin = {
  index: number;
  file: string | null;
  line: number | null;
  id: string | number | null;
};

export type Outcomes = {
  encoded: number;
  rejected: number;
};

export type Overlay = {
  name: string;
  values: Record<number, number>;
  ceiling: number;
  alternatives: Record<number, [number, number][]>;
};

export type PackedTensor = {
  name: string;
  role: "ids" | "labels" | "loss" | "mask" | "positions";
  values: string;
};

export type PaddingWaste = {
  batch_size: number;
  by_length: number;
  in_order: number;
  shuffled: number;
};

export type PairPayload = {
  chosen: TokenTotals;
  firstDifference: number | null;
  fork: number;
  rejected: TokenTotals;
  turns: number;
};

export type Patches = {
  grid: number | null;
  columns: number;
  rows: number;
  view: number | null;
  box: [number, number, number, number];
  frames: number;
  pooled: boolean;
  newline: boolean;
  overhang: number;
};

export type Placement = {
  row: number;
  line: number;
  start: number;
  stop: number;
};

export type Plots = {
  length: Histogram | null;
  sizes: SizeCell[];
  trained: Histogram | null;
  views: Histogram | null;
  visual: Histogram | null;
};

export type Rank = {
  start: number;
  stop: number;
  trained: number;
};

export type RecipeNames = {
  model: string;
  name: string;
  trainer: string;
};

export type RowFault = {
  code: string;
  severity: Severity;
};

export type RowPayload = {
  desirable: boolean | null;
  encoding: EncodingPayload | null;
  findings: Finding[];
  limit: number | null;
  marks: MarksPayload | null;
  media: DrawnMedia[];
  overlay: Overlay | null;
  pair: PairPayload | null;
  recipe: RecipeNames;
  recipeFindings: Finding[];
  rejection: string | null;
  roles: string[];
  unchecked: boolean;
};

export type Run = {
  index: number;
  start: number;
  count: number;
  media: number;
  patches: Patches | null;
  frame: number;
};

export type SavedRows = {
  batch: BatchPayload | null;
  numbers: number[];
  pictures: Record<string, string>;
  rows: RowPayload[];
  total: number;
};

export type SavingSetting = {
  options: Record<string, unknown>;
  rows: number;
  trainer_names: string[];
};

export type Severity = "error" | "warning" | "note";

export type Shift = "none" | "left" | "left-dropping-last";

export type SizeCell = {
  height: number;
  images: number;
  width: number;
};

export type Task = "sft" | "preference" | "kto" | "rl" | "pretraining";

export type TokenCounts = {
  labelled: number;
  total: number;
  visual: number;
};

export type TokenTotals = {
  fullLength: number;
  kept: [number, number][];
  length: number;
  room: number | null;
  runs: Run[];
  scored: [number, number][];
  trainedCount: number;
  visualCount: number;
};

export type Verdict = "faulty" | "unchecked" | "sound";
