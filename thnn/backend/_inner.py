"""What other packages may use of the backend beyond the API: what plans run on."""

from thnn.backend._routines import (
    Rehearsal,
    Tape,
    address,
    private_Arithmetic_updateOutput,
    private_ChannelSums_accGradParameters,
    private_Copy_updateOutput,
    private_InvertedResidual_updateOutput,
    private_Layer_pack,
    private_Layer_updateOutput,
    private_LocalResponse_updateGradInput,
    private_LocalResponse_updateOutput,
    private_Recurrence_pack,
    private_Recurrence_updateGradInput,
    private_Recurrence_updateOutput,
    private_Standardize_updateGradInput,
    private_Standardize_updateOutput,
)

__all__ = [
    "Rehearsal",
    "Tape",
    "address",
    "private_Arithmetic_updateOutput",
    "private_ChannelSums_accGradParameters",
    "private_Copy_updateOutput",
    "private_InvertedResidual_updateOutput",
    "private_Layer_pack",
    "private_Layer_updateOutput",
    "private_LocalResponse_updateGradInput",
    "private_LocalResponse_updateOutput",
    "private_Recurrence_pack",
    "private_Recurrence_updateGradInput",
    "private_Recurrence_updateOutput",
    "private_Standardize_updateGradInput",
    "private_Standardize_updateOutput",
]
