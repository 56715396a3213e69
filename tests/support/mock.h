/* mock.h - replace a library function with a test's own.
 *
 * MOCK(name, result)(parameters) { ... } defines the function that other files get when they call
 * `name`; __real_name is the original. The build passes --wrap to the linker for each MOCK that
 * starts a line.
 */
#ifndef MOCK_H
#define MOCK_H

#define MOCK(name, result)                             \
	__typeof__(name) __wrap_##name, __real_##name; \
	result __wrap_##name

#endif
