/* A plugin for MySQL's server that does what RDS's does: it asks for the password in clear text, and has another judge it.
 * The server comes with no headers, so the parts of its interface that are needed are declared here. */

#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

enum { ACCEPTED = -1, REFUSED = 0, AUTHENTICATION_PLUGIN = 7 };

struct channel {
    int (*read_packet)(struct channel *, char **);
};

struct login {
    char *user;
};

static int authenticate(struct channel *channel, struct login *login) {
    char *password, verdict = 0;
    int length = channel->read_packet(channel, &password);
    if (length <= 0) return REFUSED;

    struct sockaddr_in address = {AF_INET, htons(JUDGE_PORT), {htonl(INADDR_LOOPBACK)}};
    int judge = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(judge, (struct sockaddr *)&address, sizeof address) == 0) {
        write(judge, login->user, strlen(login->user) + 1);
        write(judge, password, strnlen(password, length));
        write(judge, "", 1);
        read(judge, &verdict, 1);
    }
    close(judge);
    return verdict == 't' ? ACCEPTED : REFUSED;
}

static int store_nothing(char *stored, unsigned *length) { return *length = 0; }
static int accept_any(void) { return 0; }

static struct {
    int version;
    const char *client_plugin;
    void *authenticate, *generate_stored, *validate_stored, *set_salt;
    unsigned long flags;
    void *compare;
} method = {0x0201, "mysql_clear_password", authenticate, store_nothing, accept_any, accept_any};

struct plugin {
    int type;
    void *method;
    const char *name, *author, *description;
    int license;
    void *start, *check_uninstall, *stop;
    unsigned version;
    void *status, *settings, *reserved;
    unsigned long flags;
} _mysql_plugin_declarations_[2] = {{AUTHENTICATION_PLUGIN, &method, "judge", "", ""}};
int _mysql_plugin_interface_version_ = 0x010B;
int _mysql_sizeof_struct_st_plugin_ = sizeof(struct plugin);
