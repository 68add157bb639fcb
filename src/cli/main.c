#include "cli/program.h"

int main(int count, char **words)
{
    return run_program(count, words);
}
