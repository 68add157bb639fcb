// program.h: picks the verb and runs it. This is the only place that prints an error or chooses a
// status.
#pragma once

// Takes the arguments of `main`, and returns its status.
int run_program(int count, char **words);
