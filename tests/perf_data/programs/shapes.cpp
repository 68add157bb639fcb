// Spends CPU time under names that are hard to demangle and to parse.
#include <algorithm>
#include <ctime>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace
{
__attribute__((noinline)) int hidden(int count)
{
    std::map<std::string, int> seen;
    for (int i = 0; i < count; i++)
        seen[std::to_string(i * 7919 % 1000)]++;
    // A chain of frame pointers skips the caller of memcmp, so most time must be spent right here.
    for (volatile int i = 0; i < 1000 * count; i++)
        continue;
    return static_cast<int>(seen.size());
}
} // namespace

namespace geometry
{
template <typename T> struct Grid {
    __attribute__((noinline)) T operator()(const std::function<int(int, int)> &weigh) const
    {
        std::vector<T> cells(100000);
        for (size_t i = 0; i < cells.size(); i++)
            cells[i] = weigh(static_cast<int>(i), 1009);
        std::sort(cells.begin(), cells.end());
        return cells[5];
    }
};

// Being inline, it gives its lambda a linkage name, without which perf misnames it.
inline long survey()
{
    return Grid<long>()([](int a, int b) { return a * 7919 % b; });
}
} // namespace geometry

int main()
{
    // By the clock, so that a fast processor gives as many samples as a slow one.
    volatile long total = 0;
    for (clock_t until = clock() + CLOCKS_PER_SEC / 30; clock() < until;)
        total += geometry::survey();
    for (clock_t until = clock() + CLOCKS_PER_SEC / 30; clock() < until;)
        total += hidden(static_cast<int>(total % 2) + 1000);
    return total == 0;
}
