// Finds what two lists of lines, letters or bytes have in common.

const COSTS = { gap: 2, change: 3, beyondCut: 1 };
const SHORTEST_RUN = 3;

/**
 * Pairs of indexes into the two lists, by the fewest edits. A gap is undefined.
 * `cut` says of each list whether it is only the start of a longer one. What the other has beyond that is left out.
 */
function aligned(ours, theirs, cut) {
  const endCosts = cut.map((isCut) => (isCut ? COSTS.beyondCut : COSTS.gap));
  const cost = Array.from({ length: ours.length + 1 }, () => new Uint32Array(theirs.length + 1));
  const step = (i, j) => (ours[i] === theirs[j] ? 0 : COSTS.change) + cost[i + 1][j + 1];
  for (let i = ours.length; i >= 0; i--) {
    for (let j = theirs.length; j >= 0; j--) {
      if (i === ours.length) cost[i][j] = (theirs.length - j) * endCosts[0];
      else if (j === theirs.length) cost[i][j] = (ours.length - i) * endCosts[1];
      else cost[i][j] = Math.min(step(i, j), COSTS.gap + Math.min(cost[i + 1][j], cost[i][j + 1]));
    }
  }
  const pairs = [];
  let [i, j] = [0, 0];
  while (i < ours.length && j < theirs.length) {
    const removes = cost[i][j] === COSTS.gap + cost[i + 1][j];
    const adds = cost[i][j] === COSTS.gap + cost[i][j + 1];
    const [lastOurs, lastTheirs] = pairs.at(-1) ?? [0, 0];
    // A gap that has begun goes on where that costs no more, so that one insertion stays in one piece.
    if (removes && lastTheirs === undefined) pairs.push([i++, undefined]);
    else if (adds && lastOurs === undefined) pairs.push([undefined, j++]);
    else if (cost[i][j] === step(i, j)) pairs.push([i++, j++]);
    else pairs.push(removes ? [i++, undefined] : [undefined, j++]);
  }
  while (i < ours.length && !cut[1]) pairs.push([i++, undefined]);
  while (j < theirs.length && !cut[0]) pairs.push([undefined, j++]);
  return pairs;
}

/** Whether each pair counts as changed. A letter or two that two changes have between them by chance count too. */
function changesIn(pairs, ours, theirs) {
  const changed = pairs.map(([i, j]) => ours[i] !== theirs[j]);
  let last = -Infinity;
  changed.forEach((differs, index) => {
    if (!differs) return;
    if (index - last <= SHORTEST_RUN) changed.fill(true, last, index);
    last = index;
  });
  return changed;
}

/** The items within `reach` of an interesting one, with null for each stretch that is left out. */
function around(items, isInteresting, reach) {
  const near = items.map(() => false);
  items.forEach((item, index) => {
    if (isInteresting(item, index)) near.fill(true, Math.max(0, index - reach), index + reach + 1);
  });
  return items.flatMap((item, index) => (near[index] ? [item] : near[index - 1] === false ? [] : [null]));
}
