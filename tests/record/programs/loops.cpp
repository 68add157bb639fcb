// Loops of three kinds, each of which runs for 0.4 s of CPU time. The argument chooses one.
#include <algorithm>
#include <ctime>
#include <string>
#include <vector>

namespace
{

const int size = 200;
int left[size][size], right[size][size];
volatile double result;

// Even without optimisation, most of its instructions only work out addresses.
__attribute__((noinline)) void multiply(int count)
{
    int sum = 0;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < count; j++)
            for (int k = 0; k < count; k++)
                sum += left[i][k] * right[k][j];
    result = sum;
}

__attribute__((noinline)) void sort(unsigned count)
{
    std::vector<unsigned> numbers(count);
    for (unsigned i = 0; i < count; i++)
        numbers[i] = i * 2654435761U;
    std::sort(numbers.begin(), numbers.end());
    result = numbers[1];
}

double step(double value)
{
    return value / 2 + 1;
}

double (*volatile next)(double) = step;

// Even with optimisation, it keeps its doubles on the stack across the calls.
__attribute__((noinline)) void mix(int count)
{
    double a = 0, b = 1, c = 2;
    for (int i = 0; i < count; i++) {
        a += next(b);
        b += next(c) / a;
        c += next(a) / b;
    }
    result = a + b + c;
}

} // namespace

int main(int count, char **words)
{
    const std::string loop = words[count - 1];
    left[1][1] = right[1][1] = count;
    while (std::clock() < CLOCKS_PER_SEC * 2 / 5) {
        if (loop == "product")
            multiply(size + 2 - count);
        else if (loop == "sort")
            sort(100000);
        else
            mix(100000);
    }
}
