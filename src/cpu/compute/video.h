// The video instructions (PTX ISA 9.7.18), which work on bytes and half-words of a register.
#pragma once

#include "cpu/compute/form.h"

uint64_t video_scalar(const Form *form, Lane *lane);
uint64_t video_vmad(const Form *form, Lane *lane);
uint64_t video_halves(const Form *form, Lane *lane);
uint64_t video_bytes(const Form *form, Lane *lane);
