// Cuckoo placement of a run's tokens: docs/spec/psi.md, "Placement".
//
// A forged OPRF reply could make guessed items collide. So the steps depend on the run's length alone, and one with
// nothing to do acts on a dummy: the token after the last, all of whose cells are NO_CELL.

export const NO_CELL = 3 * 2048;

const CORE = 32;
const FAR = CORE + 1;

/** `choice` is 0 or 1. */
function select(choice: number, ifSet: number, ifClear: number): number {
  return ifClear ^ ((ifSet ^ ifClear) & -choice);
}

/** Takes each token's three bins, and gives the cell that it takes, 2048·table + bin, or NO_CELL. */
export function place(bins: number[][]): Int32Array {
  const choices = [...bins.map((three) => three.map((bin, table) => 2048 * table + bin)), [NO_CELL, NO_CELL, NO_CELL]];
  const taken = new Int32Array(choices.length).fill(NO_CELL);
  peel(choices, taken);
  placeCore(choices, taken);
  return taken.subarray(0, bins.length);
}

function peel(choices: number[][], taken: Int32Array): void {
  const dummy = choices.length - 1;
  const counts = new Int32Array(NO_CELL + 1);
  // The XOR of a cell's unplaced tokens, which is the token itself when only one is left.
  const tokens = new Int32Array(NO_CELL + 1);
  for (let token = 0; token < dummy; token++) {
    for (const cell of choices[token]) {
      counts[cell]++;
      tokens[cell] ^= token;
    }
  }

  const stack = new Int32Array(NO_CELL + 1);
  let height = 0;
  for (let cell = 0; cell < NO_CELL; cell++) {
    stack[height] = cell;
    height += Number(counts[cell] === 1);
  }
  for (let step = 0; step < NO_CELL; step++) {
    const popped = Number(height > 0);
    height -= popped;
    const own = stack[height];
    const live = popped & Number(counts[own] === 1);
    const token = select(live, tokens[own], dummy);
    taken[token] = select(live, own, NO_CELL);
    for (const cell of choices[token]) {
      counts[cell] -= live;
      tokens[cell] ^= token;
      stack[height] = cell;
      height += live & Number(counts[cell] === 1);
    }
  }
}

function placeCore(choices: number[][], taken: Int32Array): void {
  const dummy = choices.length - 1;
  const core = new Int32Array(CORE + 1).fill(dummy);
  let size = 0;
  for (let token = 0; token < dummy; token++) {
    const left = Number(taken[token] === NO_CELL);
    core[size] = select(left, token, dummy);
    size += left & Number(size < CORE);
  }

  const distances = new Int32Array(NO_CELL + 1);
  const holders = new Int32Array(NO_CELL + 1).fill(dummy);
  const nearer = (best: number, cell: number) => select(Number(distances[cell] < distances[best]), cell, best);
  const nearest = (token: number) => choices[token].reduce(nearer);

  for (let k = 0; k < CORE; k++) {
    const earlier = core.subarray(0, k);
    for (const token of earlier) distances[taken[token]] = FAR;
    for (let pass = 0; pass < k; pass++) {
      for (const token of earlier) {
        const distance = distances[nearest(token)];
        distances[taken[token]] = distance + Number(distance < FAR);
      }
    }

    let token = core[k];
    for (let step = 0; step <= k; step++) {
      const wanted = nearest(token);
      const cell = select(Number(distances[wanted] < FAR), wanted, NO_CELL);
      const evicted = holders[cell];
      taken[evicted] = NO_CELL;
      taken[token] = cell;
      holders[cell] = token;
      holders[NO_CELL] = dummy;
      token = evicted;
    }
  }
}
