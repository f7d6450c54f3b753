#include "shim/seatbelt/kin.h"

static bool follows_from(const struct relative *one, const struct relative *kin, pid_t own_session)
{
    return one->parent == kin->pid ||
           (one->session == kin->session && one->session > 1 && one->session != own_session);
}

void kin_find(struct relative *all, size_t count, const struct relative *self, pid_t lost_session)
{
    const struct relative lost = { .pid = -1, .session = lost_session };
    size_t found = 0;

    /* Kin are moved to the front, where each in turn claims its own. */
    for (size_t turn = 0; turn <= found; turn++) {
        const struct relative claimant = turn == 0 ? *self : all[turn - 1];

        for (size_t i = found; i < count; i++) {
            struct relative one = all[i];

            all[i].is_kin = false;
            if (one.pid <= 1 || one.pid == self->pid ||
                !(one.is_kin || follows_from(&one, &claimant, self->session) ||
                  follows_from(&one, &lost, self->session)))
                continue;
            one.is_kin = true;
            all[i] = all[found];
            all[found++] = one;
        }
    }
}
