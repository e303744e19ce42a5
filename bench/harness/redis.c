// SPDX-License-Identifier: MIT
/* Starting and filling Debian's Redis, and as much of its protocol as the rows need. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "recipe.h"
#include "redis.h"

/* Left free of each key's share of the size, so that a value and its header fit a size class. */
#define VALUE_SLACK	96
#define COMMAND_SIZE	128
#define INFO_SIZE	(16 * KIB)

static void send_all(const struct redis *redis, const char *bytes, size_t length)
{
	if (write(redis->socket, bytes, length) != (ssize_t)length)
		die("cannot write to Redis: %m");
}

static void receive(const struct redis *redis, char *text, size_t size, const char *end)
{
	size_t used = 0;

	do {
		ssize_t length = read(redis->socket, text + used, size - 1 - used);

		if (length <= 0)
			die("Redis has not answered");
		used += length;
		text[used] = '\0';
	} while (!strstr(text, end));
}

static void expect(const struct redis *redis, const char *expected)
{
	char answer[256];

	receive(redis, answer, sizeof(answer), "\r\n");
	if (strncmp(answer, expected, strlen(expected)))
		die("Redis has answered %s", answer);
}

void redis_tell(const struct redis *redis, const char *command, const char *expected)
{
	dprintf(redis->socket, "%s\r\n", command);
	expect(redis, expected);
}

/* The head goes right before the value, which so needs no copy. */
void redis_set(const struct redis *redis, unsigned int key)
{
	char name[16], head[COMMAND_SIZE], *value = redis->request + COMMAND_SIZE;
	int length = sprintf(name, "key:%u", key);

	length = sprintf(head, "*3\r\n$3\r\nSET\r\n$%d\r\n%s\r\n$%zu\r\n", length, name,
			 redis->value_length);
	send_all(redis, memcpy(value - length, head, length), length + redis->value_length + 2);
	expect(redis, "+OK");
}

long redis_info(const struct redis *redis, const char *field)
{
	char text[INFO_SIZE], label[COMMAND_SIZE], *found;

	dprintf(redis->socket, "INFO\r\nPING\r\n");
	receive(redis, text, sizeof(text), "+PONG\r\n");
	snprintf(label, sizeof(label), "\n%s:", field);
	found = strstr(text, label);
	if (!found)
		die("Redis's INFO has no %s", field);
	return atol(found + strlen(label));
}

pid_t redis_child(const struct redis *redis)
{
	char path[64];
	FILE *file;
	pid_t child;

	snprintf(path, sizeof(path), "/proc/%1$d/task/%1$d/children", redis->server.pid);
	file = fopen(path, "re");
	if (!file || fscanf(file, "%d", &child) != 1)
		die("cannot find Redis's child in %s", path);
	fclose(file);
	return child;
}

static void check_memory(const struct redis *redis, enum redis_memory memory, size_t size)
{
	char path[64];
	size_t huge;

	snprintf(path, sizeof(path), "/proc/%d/smaps_rollup", redis->server.pid);
	huge = proc_bytes(path, "AnonHugePages");
	if (memory == REDIS_HUGE ? huge < size / 10 * 9 : huge > size / 10)
		die("Redis has %zu MiB in huge pages; set transparent_hugepage=always", huge / MIB);
	if (memory == REDIS_HEAP && module_counters().frames * SMALL_PAGE < size)
		die("Redis's data is not on its heap");
}

struct redis redis_start(enum redis_memory memory, size_t size)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct redis redis = {
		.files = store_mount(TMPFS, 2 * size),
		.socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0),
		.value_length = size / REDIS_KEYS - VALUE_SLACK,
	};
	char command[COMMAND_SIZE];

	redis.request = calloc(1, COMMAND_SIZE + redis.value_length + 2);
	if (redis.socket < 0 || !redis.request)
		die("cannot prepare a connection: %m");
	memcpy(redis.request + COMMAND_SIZE + redis.value_length, "\r\n", 2);
	strcpy(address.sun_path, store_path(&redis.files, "socket"));

	/* Without compression and a checksum, the child's own work hides less of the kernel's. */
	redis.server = program_start(ROOT, "%s \"$BUILD/apps/bin/redis-server\" --port 0 "
				     "--unixsocket %s --dir %s --logfile log --save '' "
				     "--rdbcompression no --rdbchecksum no --disable-thp %s "
				     "--enable-debug-command yes",
				     memory == REDIS_HEAP ? "\"$BUILD/bin/morsel\" run --heap" : "",
				     address.sun_path, store_path(&redis.files, "."),
				     memory == REDIS_HUGE ? "no" : "yes");
	while (connect(redis.socket, (struct sockaddr *)&address, sizeof(address)))
		program_pause(&redis.server);
	snprintf(command, sizeof(command), "DEBUG POPULATE %d key %zu", REDIS_KEYS,
		 redis.value_length);
	redis_tell(&redis, command, "+OK");
	check_memory(&redis, memory, size);
	return redis;
}

void redis_stop(struct redis *redis)
{
	close(redis->socket);
	program_stop(&redis->server, SIGTERM);
	store_unmount(&redis->files);
	free(redis->request);
}
