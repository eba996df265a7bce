/* Checks that end the program with the line that failed. */
#include <pnetcdf_comm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: %s; last error: %s\n", __FILE__, __LINE__, #condition, \
                            pinc_commux_last_error()),                                             \
                    exit(1)))
#define OK(call) CHECK((call) == 0)
#define FAILS(call, code) CHECK((call) == (code))
#define SAYS(words) CHECK(strstr(pinc_commux_last_error(), words))
#define AT(...) ((PINC_Offset[]){__VA_ARGS__})
