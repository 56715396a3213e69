/* A library with two versions of one function. */
int first(void);
int second(void);

__asm__(".symver first, answer@V1");
int first(void)
{
	return 1;
}

__asm__(".symver second, answer@@V2");
int second(void)
{
	return 2;
}
