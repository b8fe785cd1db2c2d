// Generated from the Python types by ui/typedefs.py. Do not edit.

import type { AuditPayload, BatchPayload, DiffPayload, DrawnMedia, EncodingPayload, Finding, Look, MarksPayload, Origin, Overlay, PairPayload, RecipeNames, RowPayload, Severity, Task } from "../../render/static/payloads.js";

export type HeaderApi = {
  for_link: (request: EditorSample) => Promise<EditorSample>;
  from_link: (request: EditorSample) => Promise<EditorSample>;
};

export type InspectApi = {
  inspect: (request: Edit) => Promise<Delta | null>;
  remedies: (request: Current) => Promise<Remedied>;
  download: (request: DownloadRequest) => Promise<SavedFile>;
  pictures: (request: PictureRequest) => Promise<string[]>;
  as_turns: (request: EditorSample) => Promise<EditorSample>;
  as_rows: (request: EditorSample) => Promise<EditorSample>;
  take_files: (request: Dropped) => Promise<Taken>;
};

export type DatasetApi = {
  start: (request: AuditRequest) => Promise<string>;
  status: (request: string) => Promise<AuditStatus>;
  cancel: (request: string) => Promise<null>;
  forget: (request: string) => Promise<null>;
  rows: (request: Place) => Promise<RowsPage>;
  gists: (request: GistsRequest) => Promise<string[]>;
  row: (request: Place) => Promise<OpenedRow>;
  file: (request: Download) => Promise<string>;
  explain: (request: Message) => Promise<Diagnosis>;
};

export type BatchApi = {
  batch: (request: BatchRequest) => Promise<BatchPayload>;
  row: (request: BatchRequest) => Promise<PickedRow>;
  report: (request: BatchRequest) => Promise<SavedFile>;
  pictures: (request: PictureRequest) => Promise<string[]>;
  as_turns: (request: EditorSample) => Promise<EditorSample>;
  as_rows: (request: EditorSample) => Promise<EditorSample>;
  take_files: (request: Dropped) => Promise<Taken>;
};

export type CompareApi = {
  compare: (request: CompareRequest) => Promise<Compared>;
  curves: (request: CompareRequest) => Promise<string>;
  pictures: (request: PictureRequest) => Promise<string[]>;
  as_turns: (request: EditorSample) => Promise<EditorSample>;
  as_rows: (request: EditorSample) => Promise<EditorSample>;
  take_files: (request: Dropped) => Promise<Taken>;
};

export type ModelApi = {
  status: () => Promise<ModelStatus>;
  offer: (request: ModelChoice) => Promise<Offer>;
  load: (request: ModelChoice) => Promise<string>;
  unload: () => Promise<null>;
  tokens: (request: ModelRequest) => Promise<ModelTokens>;
  chat: (request: ChatRequest) => Promise<string>;
  score: (request: ScoreRequest) => Promise<string>;
  tiles: (request: TilesRequest) => Promise<string>;
  keep: (request: ChatExchange) => Promise<EditorSample>;
  follow: (request: string) => Promise<Followed>;
  stop: (request: string) => Promise<null>;
  pictures: (request: PictureRequest) => Promise<string[]>;
};

export type DiagnoseApi = {
  suspects: (request: ErrorRequest) => Promise<Suspects>;
};

export type Alternative = {
  id: number;
  text: string;
  probability: number;
};

export type AuditRequest = {
  source: Source;
  choice: RecipeChoice;
  adopted: RecipeChoice | null;
  deep: boolean;
  headers_only: boolean;
  follows: string;
  name: string;
};

export type AuditStatus = {
  adopted?: RecipeChoice;
  choice?: RecipeChoice;
  error?: string;
  notes?: string[];
  progress?: Progress | null;
  report?: AuditPayload;
  stage?: "cancelled" | "done" | "failed" | "opening" | "running" | "waiting";
  unused?: string[];
};

export type BatchData = {
  draft: EditorSample;
  setups: [string, string, Record<string, unknown>][];
  dump_endings: string[];
  row_bytes: number;
};

export type BatchRequest = {
  current: Current;
  dump: Dump | null;
};

export type Blank = {
  media: number;
  box: [number, number, number, number];
  frame: number | null;
};

export type Change = {
  gone?: string[];
  head?: number;
  items?: unknown[];
  keys?: Record<string, Change>;
  tail?: number;
  value?: unknown;
};

export type ChatExchange = {
  draft: EditorSample;
  question: string;
  answer: string;
};

export type ChatRequest = {
  model: string;
  current: Current;
  continues: boolean;
  turns: Turn[];
  sampling: Sampling;
};

export type CompareData = {
  rivals: string[];
  row_bytes: number;
};

export type CompareRequest = {
  draft: EditorSample;
  columns: RecipeChoice[];
  against: number;
  dark: boolean;
  narrow: boolean;
};

export type Compared = {
  columns: (RowPayload | string)[];
  diff: DiffPayload | string;
};

export type Current = {
  recipe: string;
  options: Record<string, unknown>;
  draft: EditorSample;
  found: Finding[];
};

export type DatasetData = {
  opening: Source | null;
  adopted: RecipeChoice | null;
  takes_paths: boolean;
  example: string;
  formats: string[];
  most_uploads: number;
  page_rows: number;
};

export type Delta = {
  change: Change;
  name: string | null;
};

export type DiagnoseData = {
  messages: string[];
};

export type Diagnosis = {
  suspects: Suspect[];
  numbers: Record<string, number>;
  notes: string[];
  data_at_fault: boolean | null;
};

export type Difference = {
  turn: number;
  position: number;
  before: string;
  training: string;
  serving: string;
};

export type Download = {
  job: string;
  kind: "clean" | "findings" | "html" | "json";
};

export type DownloadRequest = {
  current: Current;
  format: "html" | "json" | "png" | "svg";
};

export type Dropped = {
  draft: EditorSample;
  files: EditorFile[];
};

export type Dump = {
  path: string;
  tokenizer: string;
  ranks: number;
  mask_history: boolean;
};

export type DumpDiff = {
  diff: DiffPayload | null;
  notes: string[];
};

export type Edit = {
  text: string;
  after: string | null;
  head: number;
  tail: number;
};

export type EditedTurn = {
  role: string;
  text: string;
  written: string | null;
  added: string;
  loss: boolean | null;
  loss_scale: number | null;
  calls: ToolCall[];
  was: number | null;
};

export type EditorFile = {
  kind: "audio" | "image" | "video";
  name: string;
  source: string | string[];
  path: string;
  place: number | null;
  last_turn: number | null;
  was: number | null;
  stand_in: StandIn | null;
  declared_size: [number, number] | null;
  marker: string | null;
  listed: number;
  converted: boolean;
  problem: Remark | null;
};

export type EditorSample = {
  turns: EditedTurn[];
  files: EditorFile[];
  mode: "row" | "turns";
  text: string;
  row: number;
  others: EditorFile[];
  origin: Origin | null;
  reading: Reading;
  facts: RowFacts | null;
  as_read: boolean;
  from_link: boolean;
};

export type ErrorRequest = {
  message: string;
  current: Current;
};

export type ExampleEntry = {
  title: string;
  recipe: string | null;
  fault: string | null;
  draft: EditorSample;
};

export type Followed = {
  done: boolean;
  error: string | null;
  state: JobState | null;
};

export type Form = "a row that is a bare list of turns" | "turns that are stored as a JSON string" | "turns that are stored as one list for each key" | "`prompt` and `completion` as lists of turns" | "a list of answers" | "a turn's own `loss` or `loss_scale`" | "content that is a list of parts" | "files that are named in content parts" | "a part's content under another key than the one that its `type` names" | "<image> typed in the text as a marker" | "rows that have media but no place for a marker" | "named markers" | "the marker <img>" | "the marker <ImageHere>" | "the markers <IMG_CONTEXT> and <VIDEO_CONTEXT>" | "media in base64" | "file:// URLs" | "`chosen` and `rejected` as one answer each" | "`chosen` and `rejected` as lists of turns" | "several turns under `chosen` or `rejected`" | "`chosen` and `rejected` that are written otherwise than their prompt" | "a rejected side under `rejected_response` or `rejected_images`" | "a rejected side under `rejected_messages`";

export type GistsRequest = {
  job: string;
  rows: number[];
};

export type InspectData = {
  row_bytes: number;
};

export type InspectedRow = {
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
  remedied: boolean;
  roles: string[];
  unchecked: boolean;
};

export type JobState = {
  ahead?: number;
  effects?: TileEffect[];
  score?: Scored;
  summary?: string;
  text?: string;
};

export type Loaded = {
  offer: Offer;
  engine: string;
  device: string;
  context: number;
};

export type Loading = {
  name: string;
  done: number;
  total: number;
};

export type Message = {
  text: string;
};

export type ModelChoice = {
  name: string;
  engine: string;
};

export type ModelData = {
  offered: string[] | null;
  fixed: boolean;
  longest: number | null;
  sampling: Sampling;
  engines: string[];
};

export type ModelRequest = {
  model: string;
  current: Current;
};

export type ModelStatus = {
  loaded: Loaded | null;
  loading: Loading | null;
  unavailable: string | null;
};

export type ModelTokens = {
  inspectable: boolean;
  options: Record<string, unknown>;
  question: string | null;
  row: RowPayload;
  serving: Difference | string | null;
};

export type Offer = {
  name: string;
  note: string;
  licence: string | null;
  download_bytes: number;
};

export type OpenedRow = {
  choice: RecipeChoice;
  count: number;
  draft: EditorSample;
  found: Finding[];
};

export type OptionEntry = {
  name: string;
  kind: string;
  default: unknown;
  meaning: string;
  trainer_name: string | null;
  nullable: boolean;
  choices: string[];
  accepts: string;
  checkpoint: boolean;
};

export type PageStart = {
  recipes: RecipeEntry[];
  state: Current;
  tab: string;
  examples: Record<string, ExampleEntry>;
  checkpoints: string[];
  upload_bytes: number;
  most_columns: number;
};

export type PickedRow = {
  against?: DumpDiff;
  row: RowPayload;
};

export type PictureRequest = {
  draft: EditorSample;
  media: number;
  frames: number[];
  size: [number, number] | null;
  look: Look;
};

export type Place = {
  job: string;
  query: Query;
  at: number;
};

export type Progress = {
  rows: number;
  done: number;
  rate: number;
  seconds_left: number | null;
};

export type Query = {
  code: string | null;
  outcome: string | null;
  error: string;
  sort: string | null;
  descending: boolean;
};

export type Reading = {
  layout: string | null;
  columns: Record<string, string>;
  tags: Record<string, string>;
  unnamed: string[];
  exact: boolean;
  declared: string[] | null;
  unread: string[];
  is_text: boolean;
  prompt: string;
};

export type RecipeChoice = {
  recipe: string;
  options: Record<string, unknown>;
};

export type RecipeEntry = {
  name: string;
  model: string;
  trainer: string;
  options: OptionEntry[];
  families: Record<string, string>;
  checkpoint_options: string[];
};

export type Remark = {
  code: string;
  message: string;
  turn: number | null;
  media: number | null;
};

export type Remedied = {
  findings: Finding[];
  recipeFindings: Finding[];
};

export type RowFacts = {
  layout: string;
  style: Style;
  task: Task;
  remarks: Remark[];
  unreadable: string | null;
  rejected: Turn[];
  desirable: boolean | null;
  tools: string;
  objects: string;
  column_types: [string, string][];
  dataset: string | null;
};

export type RowFigures = {
  codes: string[];
  full_length: number;
  outcome: string;
  row: number;
  trained: number;
  visual: number;
};

export type RowsPage = {
  count: number;
  rows: RowFigures[];
};

export type Sampling = {
  max_new_tokens: number;
  temperature: number;
  top_p: number;
  seed: number | null;
};

export type SavedFile = {
  base64: string;
  name: string;
};

export type ScoreRequest = {
  model: string;
  current: Current;
  blank: boolean;
};

export type Scored = {
  blank_loss: number | null;
  loss: number | null;
  pictureOverlay: Overlay;
  row: RowPayload;
  tokens: TokenScore[];
};

export type Source = {
  uploads: Upload[];
  path: string;
  config: string;
  media_root: string;
  format: string;
  columns: Record<string, string>;
  prompt: string;
};

export type StandIn = {
  width: number;
  height: number;
  orientation: number;
  mode: string;
  has_alpha: boolean;
  frames: number;
  fps: number;
  video: Record<"av" | "decord" | "opencv", VideoFacts>;
  refusals: Record<"av" | "decord" | "opencv", Remark>;
  problem: Remark | null;
  loads_in_part: boolean;
  remarks: Remark[];
};

export type Style = {
  columns: [string, string][];
  tags: [string, string][];
  forms: Form[];
  declared: string[] | null;
};

export type Suspect = {
  code: string;
  severity: Severity;
  what: string;
  fix: string;
  fragments: string[];
};

export type Suspects = {
  dataAtFault: boolean | null;
  fitsSample: boolean;
  inSample: string[] | null;
  notes: string[];
  suspects: Finding[];
};

export type Taken = {
  draft: EditorSample;
  unmarked: EditorFile[];
};

export type TileEffect = {
  tile: Blank;
  loss: number;
  change: number;
  tiles: number;
};

export type TilesRequest = {
  model: string;
  current: Current;
  position: number;
};

export type TokenScore = {
  position: number;
  id: number;
  text: string;
  loss: number;
  alternatives: Alternative[];
  blank_loss: number | null;
};

export type ToolCall = {
  name: string;
  arguments: string;
};

export type Turn = {
  role: string;
  text: string;
  written: string | null;
  added: string;
  loss: boolean | null;
  loss_scale: number | null;
  calls: ToolCall[];
};

export type Upload = {
  name: string;
  path: string;
  drop: number;
};

export type VideoFacts = {
  width: number;
  height: number;
  frame_count: number;
  fps: number;
  orientation: number;
  stated_frames: number | null;
  stated_seconds: number | null;
};
