// Usage: tool show PATH | save PATH TEXT | spin | greet TEXT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **args) {
    int saves = strcmp(args[1], "save") == 0;
    if (strcmp(args[1], "spin") == 0) {
        for (volatile int turn = 0;; turn = count) {}
    }
    if (strcmp(args[1], "greet") == 0) {
        return printf("%s <%s>", getenv("GREETING"), args[2]) < 0;
    }
    FILE *file = fopen(args[2], saves ? "w" : "r");
    if (file == NULL) {
        fprintf(stderr, "can't open %s\n", args[2]);
        return 3;
    }
    if (saves) {
        fputs(args[3], file);
    } else {
        for (int byte; (byte = fgetc(file)) != EOF;) putchar(byte);
    }
    return fclose(file);
}
