// interpreter.h: the CPython in this process, if there is one.
#pragma once

#include "preload/python_frames.h"

// It reads memory in place. Its layout is NULL unless frames can be walked.
extern struct python interpreter;

// Looks for it, where dlsym is safe. False if there is one whose frames cannot be read.
bool interpreter_find(void);

// The calling thread's, or 0. Only with a layout.
uint64_t interpreter_thread_state(void);
