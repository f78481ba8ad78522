/* plugin_host SECONDS ROUNDS PLUGIN...: loads each in turn, runs its `outer`, and unloads it. */
#include <dlfcn.h>
#include <stdlib.h>

int main(int count, char **arguments)
{
    for (long round = strtol(arguments[2], NULL, 10); round > 0; round--) {
        for (int i = 3; i < count; i++) {
            void *plugin = dlopen(arguments[i], RTLD_NOW);
            void (*outer)(double) = plugin ? dlsym(plugin, "outer") : NULL;
            if (!outer)
                return 1;
            outer(strtod(arguments[1], NULL));
            dlclose(plugin);
        }
    }
    return 0;
}
