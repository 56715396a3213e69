/* Counts the vowels in some lines. With -DFIXED, it calls strlen() only once for each line. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	LINES = 6000,
	LENGTH = 4000,
};

static char line[LENGTH + 1];

__attribute__((noinline)) static void make_up_line(void)
{
	for (size_t i = 0; i < LENGTH; i++)
		line[i] = (char)('a' + random() % 26);
}

__attribute__((noinline)) static size_t count_vowels(const char *volatile text)
{
	size_t vowels = 0;
#ifdef FIXED
	for (size_t i = 0, length = strlen(text); i < length; i++)
#else
	for (size_t i = 0; i < strlen(text); i++)
#endif
		vowels += strchr("aeiou", text[i]) != NULL;
	return vowels;
}

int main(void)
{
	size_t vowels = 0;
	for (int i = 0; i < LINES; i++) {
		make_up_line();
		vowels += count_vowels(line);
	}
	printf("%zu vowels\n", vowels);
	return 0;
}
