// Modules and their kernels. The driver's modules and libraries are one thing here, and so are its
// functions and kernels. A module is parsed for a device, and its variables made, on first use
// there.
#pragma once

#include "device/context.h"
#include "image/image.h"
#include "memory/allocation.h"
#include "ptx/kernel.h"

typedef struct Module Module;

enum { EVERY_DEVICE = -1 };

typedef struct {
    int device;
    CUfunction_attribute attribute;
    int value;
} KernelSetting;

typedef struct {
    Handle handle;
    Module *module;
    const char *name;
    const void *stub; // the host function that stands for it, in a built-in module
    PtxFunction *functions[MOST_DEVICES]; // see kernel_reach
    LIST(KernelSetting) settings;         // of attributes by the program, the latest last
} Kernel;

// A host pointer that has to hold the address of a managed variable.
typedef struct {
    const char *name;
    void **pointer;
} ManagedPointer;

struct Module {
    Handle handle;
    uint32_t number; // of all its instances
    Arena arena;
    const void *source; // the image of a program's built-in module, for as long as it is mapped
    bool is_built_in;
    Image image;    // of any other
    Context *owner; // whose end unloads it, or NULL
    struct {
        PtxModule *ptx;
        Context *context;
    } instances[MOST_DEVICES];
    CUresult error; // why it cannot be used, once that has been reported
    LIST(Kernel *) kernels;
    LIST(ManagedPointer) managed_pointers;
};

// `size` may be IMAGE_UNKNOWN_SIZE. An image without PTX loads, and fails when it is used.
CUresult module_load(Handle *handle, const void *image, size_t size, Context *owner);
CUresult module_load_file(Handle *handle, const char *path, Context *owner);
Module *module_new_built_in(const void *image);
CUresult module_unload(Module *module);

// Drops what a context that is being destroyed holds of each module. The queue has to be idle.
void modules_leave(Context *context);

// Makes it ready for the current device.
CUresult module_instantiate(Module *module, PtxModule **ptx);

Kernel *module_add_kernel(Module *module, const char *name);

// For a loaded module. "Not found" is no mistake.
CUresult module_find_kernel(Handle *kernel, Module *module, const char *name);
CUresult module_find_variable(Module *module, const char *name, Allocation **variable);

// The kernel on the current device, and all that it calls.
CUresult kernel_reach(Kernel *kernel, const PtxKernel **reach);

// Reads a whole file, and adds a NUL. The caller frees the result.
CUresult read_image_file(const char *path, char **bytes, size_t *size);
