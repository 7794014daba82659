// The JSON that the server sends. Only the type checker reads this file.

export type Kind = "Ready" | "Working" | "Waiting" | "Failed" | "Blocked";
export type Attention = "AwaitingApproval" | "Failed" | "Stalled" | "Drifted";

export interface Standing {
  reason: string;
  kind: Kind | null;
  attention?: Attention | null;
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
    apply?: { outputs?: Record<string, Output> };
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
  withheld: string | null;
}

export interface Log {
  text: string;
  progress: { address: string; action: string; stage: string }[];
}

export interface Attribute {
  depth: number;
  sign: string;
  name: string;
  before: string;
  after: string;
  forces: boolean;
}

export interface Change {
  action: string;
  address: string;
  notes: string[];
  rows: Attribute[];
}

export interface Plan {
  run: number;
  summary: PlanSummary | null;
  text: string;
  isCut: boolean;
  /** Why there is only the summary. */
  withheld: string | null;
  changes: Change[];
  rest: string;
}
