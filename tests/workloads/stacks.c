/* stacks SECONDS SHAPE...: runs for SECONDS under each shape of call stack. 0 means forever. */
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

/* Placed after a call, this prevents a tail call. */
#define STAY() __asm__ volatile("" ::: "memory")
#define USE(pointer) __asm__ volatile("" ::"r"(pointer) : "memory")
#define FRAME(name) __attribute__((noinline)) static void name(unsigned long turns)

typedef void work(unsigned long turns);
typedef void relay(work *callee, unsigned long turns);

relay bare_framed, bare_frameless, bare_shuffling, bare_opaque;
work bare_leaf, bare_jumping;
extern const char bare_framed_end[], bare_frameless_end[];

SPINNER(leaf)

static volatile unsigned long turns_for_handler;

FRAME(plain)
{
	leaf(turns);
	STAY();
}

FRAME(recursive) /* NOLINT(misc-no-recursion) */
{
	static int depth;
	if (++depth < 5)
		recursive(turns);
	else
		leaf(turns);
	STAY();
	depth--;
}

static void handler(int number)
{
	(void)number;
	leaf(turns_for_handler);
	STAY();
}

FRAME(signalled)
{
	turns_for_handler = turns;
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	kill(getpid(), SIGUSR1);
	STAY();
}

FRAME(vdso)
{
	struct timespec now;
	for (turns /= 50; turns; turns--)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME(system_call)
{
	static char buffer[1 << 16];
	int fd = open("/dev/urandom", O_RDONLY);
	if (read(fd, buffer, turns < sizeof buffer ? turns : sizeof buffer) < 0)
		abort();
	close(fd);
}

FRAME(large)
{
	char buffer[16 << 10];
	memset(buffer, 1, sizeof buffer);
	USE(buffer);
	leaf(turns);
	STAY();
}

FRAME(untouched)
{
	char buffer[16 << 10];
	USE(buffer);
	leaf(turns);
	STAY();
}

FRAME(huge)
{
	char buffer[48 << 10];
	memset(buffer, 1, sizeof buffer);
	USE(buffer);
	leaf(turns);
	STAY();
}

FRAME(realigned)
{
	_Alignas(256) char buffer[256];
	USE(buffer);
	USE(alloca(turns % 64 + 1));
	leaf(turns);
	STAY();
}

FRAME(framed_assembly)
{
	bare_framed(leaf, turns);
	STAY();
}

FRAME(leaf_assembly)
{
	bare_leaf(turns);
	STAY();
}

FRAME(frameless_assembly)
{
	bare_frameless(leaf, turns);
	STAY();
}

FRAME(shuffling_assembly)
{
	bare_shuffling(leaf, turns);
	STAY();
}

FRAME(jumping_assembly)
{
	bare_jumping(turns);
	STAY();
}

FRAME(opaque_assembly)
{
	bare_opaque(leaf, turns);
	STAY();
}

static relay *generate(relay *model, const char *end)
{
	size_t size = (size_t)(end - (const char *)model);
	char *code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(code, model, size);
	__builtin___clear_cache(code, code + size);
	return (relay *)code;
}

static relay *framed_code, *frameless_code;

FRAME(generated)
{
	framed_code(leaf, turns);
	STAY();
}

FRAME(generated_frameless)
{
	frameless_code(leaf, turns);
	STAY();
}

FRAME(jump_to_generated)
{
	framed_code(leaf, turns);
}

FRAME(generated_by_jump)
{
	jump_to_generated(turns);
	STAY();
}

struct shape {
	const char *name;
	work *function;
};

#define SHAPE(name)         \
	{                   \
#name, name \
	}

static const struct shape shapes[] = {
	SHAPE(plain),
	SHAPE(recursive),
	SHAPE(signalled),
	SHAPE(vdso),

	SHAPE(system_call),
	SHAPE(large),
	SHAPE(untouched),
	SHAPE(huge),
	SHAPE(realigned),
	SHAPE(framed_assembly),
	SHAPE(leaf_assembly),
	SHAPE(frameless_assembly),
	SHAPE(generated),
	SHAPE(generated_frameless),
	SHAPE(generated_by_jump),
	SHAPE(shuffling_assembly),
	SHAPE(opaque_assembly),
	SHAPE(jumping_assembly),
};

static double seconds;

__attribute__((noinline)) static void *repeat(void *shape)
{
	work *function = ((struct shape *)shape)->function;
	announce();
	if (seconds == 0)
		function(~0UL);
	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
		function(10UL * SPIN_UNIT);
	return NULL;
}

/* The kernel cannot copy a stack page that has never been touched, so the first stack of any shape
 * could be cut. Only the shape `untouched` is meant to show that. */
__attribute__((noinline)) static void use_the_stack(void)
{
	char buffer[64 << 10];
	memset(buffer, 0, sizeof buffer);
	USE(buffer);
}

int main(int argc, char **argv)
{
	use_the_stack();
	framed_code = generate(bare_framed, bare_framed_end);
	frameless_code = generate(bare_frameless, bare_frameless_end);
	seconds = number_argument(argc, argv, 1);
	for (int i = 2; i < argc; i++) {
		struct shape shape = { 0 };
		for (size_t n = 0; n < sizeof shapes / sizeof *shapes; n++)
			shape = strcmp(shapes[n].name, argv[i]) == 0 ? shapes[n] : shape;
		/* A new thread's stack has pages that nothing has used. */
		pthread_t thread;
		if (shape.function != untouched)
			repeat(&shape);
		else if (pthread_create(&thread, NULL, repeat, &shape) ||
			 pthread_join(thread, NULL))
			abort();
	}
	report_cpu_time();
	return 0;
}
