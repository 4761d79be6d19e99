#include <math.h>
#include <stddef.h>

typedef double Real;
typedef size_t Size;

typedef enum { TA_SUCCESS = 0, TA_BAD_PARAM = 2, TA_OUT_OF_RANGE = 12 } TA_RetCode;
typedef enum { OPT_CALL, OPT_PUT } OptionKind;

typedef struct {
    Real amount;
    Real time;
    int currency;
} CashFlow;

typedef struct {
    Real price;
    Real duration;
    Real convexity;
} BondRisk;

#define MAX(a, b) ((a) > (b) ? (a) : (b))

static inline Real norm_cdf(Real x) { return 0.5 * erfc(-x * M_SQRT1_2); }

void black_scholes_batch(const Real *spot, const Real *strike, const Real *expiry, Real rate,
                         Real vol, OptionKind kind, Real *premium, Size count)
{
    for (Size i = 0; i < count; ++i) {
        const Real sd = vol * sqrt(expiry[i]);
        const Real d1 = (log(spot[i] / strike[i]) + (rate + 0.5 * vol * vol) * expiry[i]) / sd;
        const Real d2 = d1 - sd;
        const Real df = exp(-rate * expiry[i]);
        switch (kind) {
        case OPT_CALL:
            premium[i] = spot[i] * norm_cdf(d1) - strike[i] * df * norm_cdf(d2);
            break;
        case OPT_PUT:
            premium[i] = strike[i] * df * norm_cdf(-d2) - spot[i] * norm_cdf(-d1);
            break;
        }
    }
}

void bond_risk(const CashFlow *flows, Size n, Real yield, BondRisk *out)
{
    out->price = out->duration = out->convexity = 0.0;
    for (Size k = 0; k < n; ++k) {
        Real pv = flows[k].amount * exp(-yield * flows[k].time);
        out->price += pv;
        out->duration += flows[k].time * pv;
        out->convexity += flows[k].time * flows[k].time * pv;
    }
    out->duration /= out->price;
    out->convexity /= out->price;
}

TA_RetCode typical_price(int startIdx, int endIdx, const double inHigh[], const double inLow[],
                         const double inClose[], int *outBegIdx, int *outNBElement,
                         double outReal[])
{
    int outIdx, i;

    if (startIdx < 0 || endIdx < startIdx)
        return TA_OUT_OF_RANGE;
    if (!inHigh || !inLow || !inClose || !outReal)
        return TA_BAD_PARAM;

    outIdx = 0;
    for (i = startIdx; i <= endIdx; i++)
        outReal[outIdx++] = (inHigh[i] + inLow[i] + inClose[i]) / 3.0;

    *outNBElement = outIdx;
    *outBegIdx = startIdx;
    return TA_SUCCESS;
}

Real portfolio_volatility(const Real *weights, const Real *cov, Size assets)
{
    Real variance = 0.0;
    for (Size i = 0; i < assets; ++i) {
        variance += weights[i] * weights[i] * cov[i * assets + i];
        for (Size j = i + 1; j < assets; ++j)
            variance += 2.0 * weights[i] * weights[j] * cov[i * assets + j];
    }
    return sqrt(variance);
}

Real asian_call_payoff(const Real *paths, int n_paths, int n_steps, Real strike, Real discount)
{
    Real total = 0.0;
    for (int p = 0; p < n_paths; p++) {
        const Real *path = paths + (size_t)p * n_steps;
        Real average = 0.0;
        for (int t = 0; t < n_steps; t++)
            average += path[t];
        average /= n_steps;
        total += MAX(average - strike, 0.0);
    }
    return discount * total / n_paths;
}

int breaches_limit(const Real *exposure, const Real *limit, Size desks)
{
    for (Size d = 0; d < desks; ++d)
        if (fabs(exposure[d]) > limit[d])
            return 1;
    return 0;
}

//! refuse: each variance is made from the one before
void garch_variance(const Real *returns, Size n, Real omega, Real alpha, Real beta, Real *sigma2)
{
    sigma2[0] = omega / (1.0 - alpha - beta);
    for (Size t = 1; t < n; ++t)
        sigma2[t] = omega + alpha * returns[t - 1] * returns[t - 1] + beta * sigma2[t - 1];
}
