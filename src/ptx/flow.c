// Splits a function into blocks and orders them for reconvergence. Loops are found from the inside
// out, as in Havlak's "Nesting of reducible and irreducible loops"; then each level of the nest is
// sorted topologically, with the earliest block in the source first among those that are ready.
#include "ptx/flow.h"

#include "base/list.h"

typedef struct Edge {
    struct Node *from, *to;
    struct Edge *next;
} Edge;

typedef struct Node {
    uint32_t first, count;
    struct Node **successors;
    uint32_t successor_count, visited_successors;
    struct Node *latest_predecessor; // to drop repeated edges
    struct Node *tree_parent;        // in the depth-first search
    uint32_t entered, left;          // its descendants were entered in [entered, left); from 1
    Edge *back_edges, *entries;      // arriving; a header also takes over its loop's other entries
    struct Node *merged;             // towards the header of the outermost loop found so far
    struct Node *header;             // of the innermost loop around it, its own not counted
    uint32_t depth;
    Edge *releases; // to the blocks and loops that must come after it
    uint32_t waiting, rank;
} Node;

typedef LIST(Node *) Nodes;

static uint32_t targets_of(const PtxInstruction *instruction, const PtxOperand **labels)
{
    *labels = instruction->opcode == PTX_BRX_IDX ? instruction->operands[1].elements
                                                 : instruction->operands;
    return instruction->opcode == PTX_BRX_IDX ? instruction->operands[1].count
                                              : instruction->opcode == PTX_BRA;
}

static void add_successor(Node *node, Node *successor)
{
    if (successor->latest_predecessor != node)
        node->successors[node->successor_count++] = successor;
    successor->latest_predecessor = node;
}

// Returns the entry.
static Node *split(Arena *scratch, const PtxFunction *function)
{
    uint32_t count = function->instruction_count;
    Node **starting = ARENA_ARRAY(scratch, Node *, count + 1);
    const PtxOperand *labels;
    for (uint32_t at = 0; at < count; at++) {
        if (!starting[at] && (!at || ptx_ends_block(&function->instructions[at - 1])))
            starting[at] = ARENA_NEW(scratch, Node);
        for (uint32_t label = targets_of(&function->instructions[at], &labels); label--;)
            if (!starting[labels[label].index])
                starting[labels[label].index] = ARENA_NEW(scratch, Node);
    }
    for (uint32_t first = 0, end = 1; end <= count; end++) {
        if (end < count && !starting[end])
            continue;
        Node *node = starting[first];
        const PtxInstruction *last = &function->instructions[end - 1];
        uint32_t target_count = targets_of(last, &labels);
        node->first = first;
        node->count = end - first;
        node->successors = ARENA_ARRAY(scratch, Node *, target_count + 1);
        if (!ptx_ends_block(last) || last->guard != PTX_UNGUARDED)
            add_successor(node, starting[end]);
        for (uint32_t label = 0; label < target_count; label++)
            add_successor(node, starting[labels[label].index]);
        first = end;
    }
    return starting[0];
}

static void push_edge(Edge **list, Edge *edge)
{
    edge->next = *list;
    *list = edge;
}

// Lists the reachable nodes in preorder, and sorts their edges into back edges and entries.
static void search(Arena *scratch, Node *node, Nodes *preorder)
{
    while (node) {
        if (!node->entered) {
            LIST_ADD(preorder, node);
            node->entered = (uint32_t)preorder->count;
        }
        if (node->visited_successors == node->successor_count) {
            node->left = (uint32_t)preorder->count + 1;
            node = node->tree_parent;
            continue;
        }
        Node *next = node->successors[node->visited_successors++];
        Edge *edge = arena_copy(scratch, &(Edge){node, next}, sizeof *edge);
        push_edge(next->entered && !next->left ? &next->back_edges : &next->entries, edge);
        if (!next->entered) {
            next->tree_parent = node;
            node = next;
        }
    }
}

static Node *outermost(Node *node)
{
    while (node->merged) {
        if (node->merged->merged)
            node->merged = node->merged->merged;
        node = node->merged;
    }
    return node;
}

static void order_after_source(Edge *edge, Node *later)
{
    edge->to = later;
    later->waiting++;
    push_edge(&edge->from->releases, edge);
}

static void absorb(Node *header, Node *node, Nodes *work)
{
    node = outermost(node);
    if (node == header)
        return;
    node->merged = node->header = header;
    LIST_ADD(work, node);
}

static void find_loop(Node *header, Nodes *work)
{
    for (const Edge *edge = header->back_edges; edge; edge = edge->next)
        absorb(header, edge->from, work);
    while (work->count) {
        Node *member = work->items[--work->count];
        for (Edge *edge; (edge = member->entries);) {
            member->entries = edge->next;
            if (edge->from->entered < header->entered || edge->from->entered >= header->left) {
                push_edge(&header->entries, edge); // a second way into an irreducible loop
            } else {
                order_after_source(edge, member);
                absorb(header, edge->from, work);
            }
        }
    }
}

static void find_loops(const Nodes *preorder)
{
    Nodes work = {0};
    for (size_t at = preorder->count; at--;)
        find_loop(preorder->items[at], &work);
    LIST_FREE(&work);
    for (size_t at = 0; at < preorder->count; at++) {
        Node *node = preorder->items[at];
        node->depth = node->header ? node->header->depth + 1 : 0;
        for (Edge *edge; (edge = node->entries);) {
            node->entries = edge->next;
            order_after_source(edge, node);
        }
    }
}

// Only members of loops that have begun are ever ready, so deepest first keeps loops together.
static bool precedes(const Node *a, const Node *b)
{
    return a->depth != b->depth ? a->depth > b->depth : a->first < b->first;
}

static void heap_add(Nodes *heap, Node *node)
{
    size_t at = heap->count;
    LIST_ADD(heap, node);
    for (; at && precedes(node, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = node;
}

static Node *heap_take(Nodes *heap)
{
    Node *top = heap->items[0], *last = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && precedes(heap->items[child + 1], heap->items[child]);
        if (!precedes(heap->items[child], last))
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
    return top;
}

static void rank_nodes(Node *entry)
{
    Nodes ready = {0};
    heap_add(&ready, entry);
    for (uint32_t rank = 0; ready.count; rank++) {
        Node *node = heap_take(&ready);
        node->rank = rank;
        for (const Edge *edge = node->releases; edge; edge = edge->next)
            if (!--edge->to->waiting)
                heap_add(&ready, edge->to);
    }
    LIST_FREE(&ready);
}

static void add_block(Arena *arena, PtxFlow *flow, const Node *node)
{
    PtxBlock *block = &flow->blocks[node->rank];
    block->first = node->first;
    block->count = node->count;
    block->successor_count = node->successor_count;
    block->successors = ARENA_ARRAY(arena, uint32_t, node->successor_count);
    for (uint32_t at = 0; at < node->successor_count; at++) {
        block->successors[at] = node->successors[at]->rank;
        flow->blocks[block->successors[at]].predecessor_count++;
    }
    for (uint32_t at = 0; at < node->count; at++)
        flow->block_of[node->first + at] = node->rank;
}

static void add_predecessors(Arena *arena, PtxFlow *flow)
{
    for (PtxBlock *block = flow->blocks; block < flow->blocks + flow->block_count; block++) {
        block->predecessors = ARENA_ARRAY(arena, uint32_t, block->predecessor_count);
        block->predecessor_count = 0;
    }
    for (uint32_t from = 0; from < flow->block_count; from++) {
        for (uint32_t at = 0; at < flow->blocks[from].successor_count; at++) {
            PtxBlock *to = &flow->blocks[flow->blocks[from].successors[at]];
            to->predecessors[to->predecessor_count++] = from;
        }
    }
}

PtxFlow *ptx_flow(Arena *arena, const PtxFunction *function)
{
    Arena scratch = {0};
    Nodes preorder = {0};
    Node *entry = split(&scratch, function);
    search(&scratch, entry, &preorder);
    find_loops(&preorder);
    rank_nodes(entry);
    PtxFlow *flow = ARENA_NEW(arena, PtxFlow);
    flow->function = function;
    flow->block_count = (uint32_t)preorder.count;
    flow->blocks = ARENA_ARRAY(arena, PtxBlock, preorder.count);
    flow->block_of = ARENA_ARRAY(arena, uint32_t, function->instruction_count);
    for (uint32_t at = 0; at < function->instruction_count; at++)
        flow->block_of[at] = PTX_UNREACHABLE;
    FOR_EACH_ITEM(node, &preorder)
        add_block(arena, flow, *node);
    add_predecessors(arena, flow);
    LIST_FREE(&preorder);
    arena_release(&scratch);
    return flow;
}
