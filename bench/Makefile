# make OUT=DIR [bench-cuda] [bench-opencl] [programs]
ifndef OUT
$(error give a build directory: make OUT=DIR)
endif

NVCC ?= nvcc
NVCCFLAGS ?= -O2 -arch=sm_90 -lineinfo
CFLAGS ?= -O2 -Wall -Wextra

.PHONY: all bench-cuda bench-opencl programs
.DELETE_ON_ERROR:

all: bench-cuda bench-opencl programs
bench-cuda: $(OUT)/bench-cuda
bench-opencl: $(OUT)/bench-opencl
programs: $(OUT)/programs

$(OUT)/programs: programs.cu
	mkdir -p $(OUT)
	$(NVCC) $(NVCCFLAGS) -std=c++17 -o $@ $<

$(OUT)/bench-cuda: backend_cuda.cu kernels.cu backend.h $(OUT)/workloads.o
	$(NVCC) $(NVCCFLAGS) -o $@ $< $(OUT)/workloads.o -lm

$(OUT)/bench-opencl: backend_opencl.c backend.h $(OUT)/kernels_cl.inc $(OUT)/workloads.o
	$(CC) -std=c11 $(CPPFLAGS) $(CFLAGS) -I$(OUT) -o $@ $< $(OUT)/workloads.o -lOpenCL -lm

$(OUT)/workloads.o: workloads.c backend.h
	mkdir -p $(OUT)
	$(CC) -std=c11 $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(OUT)/kernels_cl.inc: kernels.cl
	mkdir -p $(OUT)
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@
