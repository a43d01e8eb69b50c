"""Operations on masks: labels, morphology, instances, interpolation and scores."""
