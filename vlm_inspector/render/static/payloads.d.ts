// Generated from the Python types by render/typedefs.py. Do not edit.

export type Area = {
  media: number;
  frame: number;
  grid: number;
  box: [number, number, number, number];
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
  runs: Run[];
  scored: [number, number][];
  shift: Shift;
  spans: [number, number, Kind][];
  special: number[];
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
  placements: Placement[];
  boundaries: number[][];
  ranks: Rank[];
  shapes: Record<string, string>;
  reading: string | null;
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
};

export type Grid = {
  name: string;
  view_width: number;
  view_height: number;
  columns: number;
  rows: number;
  content: [number, number, number, number];
};

export type Hunk = {
  kind: "labels" | "same" | "tokens";
  left: Item[];
  right: Item[];
  hidden: number;
};

export type Item = {
  index: number;
  token: number;
  count: number;
  trained: boolean;
  target: number | null;
};

export type Kind = "template" | "text" | "media" | "stop";

export type Look = {
  upright: boolean;
  on_white: boolean;
  decoder: "av" | "decord" | "opencv" | null;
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
  encoding: EncodingPayload | null;
  findings: Finding[];
  limit: number | null;
  media: DrawnMedia[];
  overlay: Overlay | null;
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

export type Severity = "error" | "warning" | "note";

export type Shift = "none" | "left" | "left-dropping-last";
