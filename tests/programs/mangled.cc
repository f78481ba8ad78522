#include "burn.h"

namespace shapes
{
template <typename Number, int Sides> struct Polygon {
    SEPARATE void measure(Number seconds)
    {
        BURN(seconds);
    }
    __attribute__((always_inline)) void refresh()
    {
        measure(0.1);
        KEEP_FRAME();
    }
};
} // namespace shapes

int main()
{
    shapes::Polygon<double, 5>().refresh();
    KEEP_FRAME();
}
