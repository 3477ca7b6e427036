// Stacks as a tree. Node 0 is the root, and a parent comes before its children. Trees can be tens
// of thousands of levels deep, so nothing here recurses.

export class Tree {
  size = 1;
  readonly parent: Int32Array;
  readonly key: Int32Array;
  readonly depth: Int32Array;
  readonly firstChild: Int32Array;
  readonly nextSibling: Int32Array;
  /** Most nodes have one child, so only later ones go into the hash table. */
  private readonly eldest: Int32Array;
  private readonly slots: Int32Array;

  constructor(capacity: number) {
    this.parent = new Int32Array(capacity);
    this.key = new Int32Array(capacity);
    this.depth = new Int32Array(capacity);
    this.firstChild = new Int32Array(capacity);
    this.nextSibling = new Int32Array(capacity);
    this.eldest = new Int32Array(capacity);
    this.slots = new Int32Array(2 ** Math.ceil(Math.log2(1.25 * capacity)));
  }

  /** Finds or adds it. */
  child(parent: number, key: number): number {
    const eldest = this.eldest[parent];
    if (!eldest) {
      this.eldest[parent] = this.size;
      return this.add(parent, key);
    }
    if (this.key[eldest] === key) return eldest;
    const mask = this.slots.length - 1;
    const hash = Math.imul(parent ^ Math.imul(key, 0x85ebca6b), 0x9e3779b1);
    let slot = (hash ^ (hash >>> 15)) & mask;
    for (; this.slots[slot]; slot = (slot + 1) & mask) {
      const node = this.slots[slot];
      if (this.parent[node] === parent && this.key[node] === key) return node;
    }
    this.slots[slot] = this.size;
    return this.add(parent, key);
  }

  private add(parent: number, key: number): number {
    const node = this.size++;
    this.parent[node] = parent;
    this.key[node] = key;
    this.depth[node] = this.depth[parent] + 1;
    this.nextSibling[node] = this.firstChild[parent];
    this.firstChild[parent] = node;
    return node;
  }

  /** Each node's value plus those of all below it. */
  totals(self: Float64Array): Float64Array {
    const total = self.slice();
    for (let node = this.size - 1; node > 0; node--) total[this.parent[node]] += total[node];
    return total;
  }

  /**
   * Visits the nodes that no ancestor shares a group with, so that a recursion counts once. `groups`
   * is by node, and group 0 is none.
   */
  outermost(groups: Int32Array, visit: (node: number) => void): void {
    const { firstChild, nextSibling, parent } = this;
    let most = 0;
    for (let node = 1; node < this.size; node++) most = Math.max(most, groups[node]);
    const open = new Int32Array(most + 1);
    for (let node = firstChild[0]; node; ) {
      if (groups[node] && !open[groups[node]]) {
        open[groups[node]] = node;
        visit(node);
      }
      let next = firstChild[node];
      for (; node && !next; node = parent[node]) {
        if (open[groups[node]] === node) open[groups[node]] = 0;
        next = nextSibling[node];
      }
      node = next;
    }
  }
}
