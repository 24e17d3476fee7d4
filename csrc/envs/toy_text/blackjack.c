/* Blackjack against a dealer who sticks at 17, from an endless deck.
 * Sutton and Barto, Reinforcement Learning: An Introduction, example 5.1. */
#include <shmvec/kernel.h>

enum { STICK, HIT };
enum { ACE = 1, TEN = 10, RANKS = 13, BEST = 21, DEALER_STICKS = 17 };
enum { MAX_CARDS = BEST + 1 }; /* so many aces are bust */

typedef struct {
    bool natural, sab;
} Params;

typedef struct {
    uint8_t count, aces;
    uint8_t points; /* with aces as 1 */
    uint8_t cards[MAX_CARDS];
} Hand;

typedef struct {
    Hand player, dealer;
    char suit[2], rank[3]; /* of the dealer's open card; they only show in a frame */
} State;

typedef struct {
    int32_t value;
} Action;

typedef struct {
    int64_t player_sum, dealer_card, usable_ace;
} Obs;

static inline bool has_usable_ace(const Hand *hand) {
    return (hand->aces > 0) & (hand->points + 10 <= BEST);
}

static inline int total(const Hand *hand) {
    return hand->points + 10 * has_usable_ace(hand);
}

static inline int score(const Hand *hand) {
    return total(hand) * (total(hand) <= BEST);
}

static inline bool is_natural(const Hand *hand) {
    return (hand->count == 2) & (total(hand) == BEST);
}

static inline void deal(Hand *hand, shmvec_rng *rng) {
    int rank = ACE + (int)shmvec_choice(rng, RANKS);
    uint8_t card = (uint8_t)(rank < TEN ? rank : TEN);
    hand->cards[hand->count++] = card;
    hand->aces += card == ACE;
    hand->points += card;
}

static inline void observe(shmvec_env *env) {
    const State *table = env->state;
    *(Obs *)env->obs =
        (Obs){total(&table->player), table->dealer.cards[0], has_usable_ace(&table->player)};
}

static void reset(shmvec_env *env) {
    State *table = env->state;
    *table = (State){0};
    deal(&table->dealer, env->rng);
    deal(&table->dealer, env->rng);
    deal(&table->player, env->rng);
    deal(&table->player, env->rng);

    int open_card = table->dealer.cards[0];
    table->suit[0] = "CDHS"[shmvec_choice(env->rng, 4)];
    table->rank[0] = open_card == TEN ? "JQK"[shmvec_choice(env->rng, 3)] : " A23456789"[open_card];
    observe(env);
}

static inline double settle(const Params *rules, const State *table) {
    int player = score(&table->player), dealer = score(&table->dealer);
    if (is_natural(&table->player)) {
        if (rules->sab && !is_natural(&table->dealer)) {
            return 1;
        }
        if (!rules->sab && rules->natural && player > dealer) {
            return 1.5;
        }
    }
    return (player > dealer) - (player < dealer);
}

static inline void step(shmvec_env *env) {
    State *table = env->state;
    if (((const Action *)env->action)->value == HIT) {
        if (table->player.count >= MAX_CARDS) {
            shmvec_fail(env, "the player is bust, with %d cards; reset the env", MAX_CARDS);
            return;
        }
        deal(&table->player, env->rng);
        env->terminated = total(&table->player) > BEST;
        env->reward = -(int)env->terminated;
    } else {
        while (total(&table->dealer) < DEALER_STICKS && table->dealer.count < MAX_CARDS) {
            deal(&table->dealer, env->rng);
        }
        env->terminated = true;
        env->reward = settle(env->params, table);
    }
    observe(env);
}

static void step_block(const shmvec_block *block) {
    shmvec_each(block, step);
}

#define HAND_FIELD(who, part)                                                                      \
    SHMVEC_FIELD(State, who.part, .name = #who "_" #part, .flags = SHMVEC_HIDDEN)
#define HAND(who)                                                                                  \
    HAND_FIELD(who, count), HAND_FIELD(who, aces), HAND_FIELD(who, points), HAND_FIELD(who, cards)

SHMVEC_KERNEL(.state_version = 1,
              .params = SHMVEC_RECORD(Params, SHMVEC_FIELD(Params, natural),
                                      SHMVEC_FIELD(Params, sab)),
              .state = SHMVEC_RECORD(State, HAND(player), HAND(dealer),
                                     SHMVEC_FIELD(State, suit, .name = "dealer_top_card_suit"),
                                     SHMVEC_FIELD(State, rank,
                                                  .name = "dealer_top_card_value_str")),
              .observation = SHMVEC_RECORD(Obs, SHMVEC_FIELD(Obs, player_sum, .name = "0", .n = 32),
                                           SHMVEC_FIELD(Obs, dealer_card, .name = "1", .n = 11),
                                           SHMVEC_FIELD(Obs, usable_ace, .name = "2", .n = 2)),
              .action = SHMVEC_RECORD(Action, SHMVEC_FIELD(Action, value, .n = 2)), .reset = reset,
              .step_block = step_block, .step_ns = 20);
