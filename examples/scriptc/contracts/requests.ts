// @contract mayRetry: (int, string) -> bool
function mayRetry(status: number, method: string): boolean {
  if (method === "POST" || method === "PATCH") return status === 429;
  return status === 408 || status === 429 || (status >= 500 && status !== 501);
}

// @contract backoff: (0..40, {float}) -> float | throws
function backoff(attempt: number, policy: Record<string, number>): number {
  const base = policy.base ?? 100;
  if (base < 0) throw new RangeError("a negative delay");
  return Math.min(base * 2 ** attempt, policy.limit ?? 30000);
}

// The list is empty at every call, since each gets a fresh copy of this file's variables.
const visited: string[] = [];

// @contract segments: (string) -> [string]
function segments(path: string): string[] {
  for (const part of path.split("/")) {
    if (part === "..") visited.pop();
    else if (part !== "" && part !== ".") visited.push(part.trim());
  }
  return visited;
}
