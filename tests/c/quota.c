/* Prints the quota for a file of memberships and a mount point. */
#include "core/quota.h"

int main(UNUSED int count, char **arguments)
{
    printf("%d", cgroup_quota(arguments[1], arguments[2]));
    return 0;
}
