/* Computes for one second: a quarter in `light` and the rest in `heavy`. */
#include "common.h"

FRAME void light(void) {
    spin(0.025);
    NO_TAIL_CALL;
}

FRAME void heavy(void) {
    spin(0.075);
    NO_TAIL_CALL;
}

int main(void) {
    for (int round = 0; round < 10; round++) {
        light();
        heavy();
    }
}
