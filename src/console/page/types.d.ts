// The JSON that the server sends. Only the type checker reads this file.

export type Kind = "Ready" | "Working" | "Waiting" | "Failed" | "Blocked";
export type Attention = "AwaitingApproval" | "Failed" | "Stalled" | "MissingReference" | "Drifted";

export interface Standing {
  reason: string;
  kind: Kind | null;
  attention?: Attention | null;
  isDeleted?: boolean;
}

export interface FleetRow extends Standing {
  namespace: string;
  name: string;
  labels: Record<string, string>;
  message: string;
  lastRun: string | null;
}

/** `listed` ends the first list, and names the namespaces that it was limited to. */
export interface FleetNews {
  row?: FleetRow;
  removed?: string;
  listed?: string[];
  problem?: string;
}

export interface PolicyResult {
  policy: string;
  rule: string;
  effect: "Deny" | "RequireApproval" | "Warn";
  audit?: boolean;
  message: string;
  addresses?: string[];
  count: number;
}

export interface PlanSummary {
  id?: string;
  run?: number;
  revision?: string;
  provider?: string;
  region?: string;
  add: number;
  change: number;
  destroy: number;
  import?: number;
  move?: number;
  forget?: number;
  addresses?: string[];
  policyResults?: PolicyResult[];
  monthlyCostChange?: string;
}

export interface PullRequest {
  number: number;
  url: string;
  head: string;
  result: string;
  message?: string;
  plan?: PlanSummary;
  mergedAt?: string;
  applied?: string;
}

export interface Output {
  value?: string;
  sensitive?: boolean;
}

export interface Overview extends Standing {
  headline: string;
  message: string | null;
  /** What `attention` is about, unless `message` says it. */
  attentionMessage: string | null;
  /** What becomes of the infrastructure, if it is deleted. */
  deletion: string | null;
  /** The run whose log explains a failure. */
  runToRead: number | null;
  next: { what: string; verb: string | null } | null;
  source: { address: string; version: string | null; path: string | null };
  engine: string | null;
  provider: string | null;
  connectionSecret: string | null;
  isSuspended: boolean;
  followsPullRequests: boolean;
  waitingId: string | null;
  unappliedId: string | null;
  status: {
    apply?: { outputs?: Record<string, Output>; outputsLeftOut?: number };
    failedRun?: number;
    partiallyApplied?: boolean;
    plan?: PlanSummary;
    approval?: { approvedBy: string[]; missing: string[] };
    pullRequests?: PullRequest[];
    backend?: { type: string };
    revision?: string;
    engineVersion?: string;
    runs?: { number: number; result?: string }[];
  };
}

/** For each action, the right that is missing. */
export type Rights = Record<"steer" | "approve" | "reject" | "override" | "reveal", string | null>;

export interface Policies {
  policies: {
    name: string;
    enforced: boolean;
    rules: string[];
    checks: string[];
    approvers: string | null;
    problem: string | null;
  }[];
  window: { open: boolean; nextOpening: string | null; message: string } | null;
}

export interface GraphNode extends Standing {
  namespace: string;
  name: string;
  dependsOn: string[];
}

export interface Run {
  number: number;
  operation: string;
  causes: string[];
  revision: string | null;
  plan: PlanSummary | null;
  startedAt: string;
  finishedAt: string | null;
  result: string | null;
  message?: string;
  reviews: { who: string; comment: string | null }[];
}

export interface Runs {
  runs: Run[];
  gaps: string | null;
  withheld: string | null;
}

export interface Progress {
  planned: number;
  done: number;
  resources: { address: string; action: string; stage: string }[];
}

export interface Log {
  text: string;
  progress: Progress | null;
}

export interface Answer {
  who: string | null;
  decision: "Approved" | "Rejected" | "RejectedTooLate" | "Outdated";
  comment: string | null;
  at: string | null;
}

export type Side = "absent" | "unknown" | "sensitive" | { string: string } | { json: string };

export interface Attribute {
  path: string;
  before: Side;
  after: Side;
  forces?: boolean;
}

export interface Change {
  action: string;
  address: string;
  notes: string[];
  attributes: Attribute[];
}

export interface Diff {
  changes: Change[];
  failedChecks: { address: string; problems: string[] }[];
  notes: string;
  isCut: boolean;
}

export interface Plan {
  run: number;
  summary: PlanSummary | null;
  isDestroy?: boolean;
  /** A run that changes nothing has none, and nor has one whose history has made room. */
  diff?: Diff | null;
  text: string;
  /** Why there is only the summary. */
  withheld?: string;
}

export interface Stage {
  name: string;
  commit?: string;
  nextCommit?: string;
  reason: string;
  message: string;
  members: number;
  applied: number;
  awaitingApproval?: number;
}

export interface SetSummary {
  namespace: string;
  name: string;
  reason: string;
  message: string | null;
  status: { commit?: string; members?: number; stages?: Stage[]; notes?: string[] } | null;
}

export interface SetOverview extends SetSummary {
  /** The stages at which a commit waits for a promotion or a delay. */
  promotable: string[];
}

export interface WaitingPlan {
  namespace: string;
  name: string;
  id: string;
  run: number;
  deletion: string | null;
}
