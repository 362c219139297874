// Graphs of work. An executable graph is a copy of one.
#pragma once

#include "device/retained.h"
#include "device/stream.h"

typedef struct Graph {
    Handle handle;
    Nodes nodes;
    References references;
    Handle *handles;       // of the bodies of a conditional node, for the program to read
    bool is_part;          // of a node in another graph, which owns it
    WorkClock last_launch; // of an executable graph, whose launches never overlap
    uint64_t flags;        // likewise
} Graph;

// What a node does.
typedef struct {
    CUgraphNodeType type;
    Work work;
    Graph *child; // of a conditional node: a child graph node for each of its bodies
    Handle event;
    uint64_t condition; // its address
    CUgraphConditionalNodeType condition_type;
} Action;

typedef struct Node {
    Handle handle;
    Handle original; // the node that this one was copied from
    Graph *graph;
    Action action;
    Nodes dependencies;
    bool is_disabled;
    size_t index;             // in its graph
    void **argument_pointers; // into the work's bytes, for those who ask for its parameters
} Node;

// Takes over the work.
Action action_of_work(Work work);
void action_release(Action *action);

Graph *graph_new(void);
Graph *graph_clone(const Graph *graph);
CUresult graph_check_room(const Graph *graph); // for a copy of it
void graph_free(Graph *graph);

// Takes over the action.
Node *graph_add(Graph *graph, Action action, const Nodes *dependencies);
void graph_remove(Node *node);

// Both return false if the edge is there already, or is not.
bool graph_connect(Node *from, Node *to);
bool graph_disconnect(Node *from, Node *to);

bool nodes_contain(const Nodes *nodes, const Node *node);
void nodes_add_all(Nodes *nodes, const Nodes *added); // those that it lacks
Node *graph_find_copy(const Graph *graph, Handle original);

// Takes over the action, which must be of the node's type.
CUresult node_replace_action(Node *node, Action action);

CUresult graph_instantiate(Handle *executable, const Graph *graph, uint64_t flags);
CUresult graph_launch(Graph *executable, Stream *stream);

// Gives an executable graph the actions of a graph of the same shape.
CUgraphExecUpdateResult graph_update(Graph *executable, const Graph *graph, Handle *culprit);
