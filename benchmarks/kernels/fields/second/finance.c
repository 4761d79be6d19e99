#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef int64_t ticks_t;
typedef enum { SIDE_BUY = 1, SIDE_SELL = -1 } side_t;

struct trade {
    uint64_t timestamp_ns;
    ticks_t price;
    uint32_t quantity;
    int8_t side;
    uint16_t venue;
};

struct curve {
    int pillars;
    double *times;
    double *zero_rates;
};

#define CHECK(cond) do { if (!(cond)) return -EINVAL; } while (0)
#define TRADING_DAYS 252

int vwap_by_side(const struct trade *tape, size_t n, side_t side, double *vwap)
{
    int64_t notional = 0;
    uint64_t volume = 0;

    CHECK(tape && vwap);
    for (const struct trade *t = tape, *end = tape + n; t != end; ++t) {
        if (t->side != side)
            continue;
        notional += t->price * t->quantity;
        volume += t->quantity;
    }
    if (volume == 0)
        return -ENODATA;
    *vwap = (double)notional / (double)volume;
    return 0;
}

double max_drawdown(const double *equity, int n)
{
    double peak = equity[0], worst = 0.0;
    for (int i = 1; i < n; i++) {
        if (equity[i] > peak)
            peak = equity[i];
        double drawdown = (peak - equity[i]) / peak;
        if (drawdown > worst)
            worst = drawdown;
    }
    return worst;
}

double crr_american_put(double S, double K, double r, double sigma, double T, int steps)
{
    double dt = T / steps, u = exp(sigma * sqrt(dt)), d = 1.0 / u;
    double p = (exp(r * dt) - d) / (u - d), disc = exp(-r * dt);
    double *v = malloc((steps + 1) * sizeof *v);
    if (!v)
        return NAN;
    for (int j = 0; j <= steps; j++)
        v[j] = fmax(K - S * pow(u, 2 * j - steps), 0.0);
    for (int i = steps - 1; i >= 0; i--)
        for (int j = 0; j <= i; j++)
            v[j] = fmax(disc * (p * v[j + 1] + (1.0 - p) * v[j]), K - S * pow(u, 2 * j - i));
    double price = v[0];
    free(v);
    return price;
}

double curve_zero_rate(const struct curve *c, double t)
{
    int k = 1;
    if (t <= c->times[0])
        return c->zero_rates[0];
    while (k < c->pillars - 1 && c->times[k] < t)
        k++;
    double w = (t - c->times[k - 1]) / (c->times[k] - c->times[k - 1]);
    return (1.0 - w) * c->zero_rates[k - 1] + w * c->zero_rates[k];
}

int simple_moving_average(const double *close, int n, int period, double *out)
{
    double window = 0.0;
    CHECK(period > 0 && period <= n);
    for (int i = 0; i < n; i++) {
        window += close[i];
        if (i >= period)
            window -= close[i - period];
        out[i] = i >= period - 1 ? window / period : NAN;
    }
    return 0;
}

double npv(double rate, const double *values, size_t count)
{
    double total = 0.0, discount = 1.0;
    for (size_t i = 0; i < count; i++) {
        total += values[i] / discount;
        discount *= 1.0 + rate;
    }
    return total;
}

//! refuse: the short rate reverts from wherever the last step left it
void vasicek_path(double *r, const double *z, int steps, double a, double b, double vol, double dt)
{
    for (int t = 0; t < steps; t++)
        r[t + 1] = r[t] + a * (b - r[t]) * dt + vol * sqrt(dt) * z[t];
}
