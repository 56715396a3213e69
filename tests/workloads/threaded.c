/* A library with an interpreter that uses computed goto through a table of labels. */
long run(const unsigned char *program);

__attribute__((noinline)) static long interpret(const unsigned char *program, long value)
{
	static const void *const labels[] = { &&add, &&twice, &&negate, &&stop };
	goto *labels[*program++];
add:
	value += *program++;
	goto *labels[*program++];
twice:
	value *= 2;
	goto *labels[*program++];
negate:
	value = -value;
	goto *labels[*program++];
stop:
	return value;
}

long run(const unsigned char *program)
{
	return interpret(program + 1, *program) + 1;
}
