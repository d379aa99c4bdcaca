// Loaded into Postgres with LD_PRELOAD, it makes each sync take DELAY_MICROS longer, as a network disk would.
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>

int fsync(int file) {
  usleep(DELAY_MICROS);
  return syscall(SYS_fsync, file);
}

int fdatasync(int file) {
  usleep(DELAY_MICROS);
  return syscall(SYS_fdatasync, file);
}
