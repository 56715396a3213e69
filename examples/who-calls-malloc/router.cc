/* router PACKETS: forwards packets. Without -DFIXED, route() allocates far more than it needs
 * to. */
#include <cstdlib>
#include <string>
#include <vector>

#define STEP __attribute__((noinline, flatten))

using Routes = std::vector<std::string>;

STEP std::string parse(unsigned packet)
{
	return std::string(32, static_cast<char>('a' + packet % 24));
}

STEP char route(const Routes &routes, const std::string &address)
{
	char port = 0;
#ifdef FIXED
	for (const auto &prefix : routes)
#else
	for (auto prefix : routes) /* copies each string */
#endif
		port += prefix < address;
	return port;
}

STEP std::vector<char> frame(char port)
{
	return std::vector<char>(1500, port);
}

int main(int argc, char **argv)
{
	Routes routes(24, "a prefix too long to be kept in place");
	unsigned packets = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 0;
	for (unsigned packet = 0; packet < packets; packet++) {
		if (frame(route(routes, parse(packet))).back() < 0)
			return 1;
	}
}
