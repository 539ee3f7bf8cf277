-- Prints digests of what nn.test() leaves out, which must not depend on the libTHNN.
require 'nn'
torch.manualSeed(1)

local function show(name, ...)
   for i, x in ipairs{...} do
      x = torch.isTensor(x) and x:double():contiguous() or torch.Tensor{x}
      local shape = table.concat(x:size():totable(), 'x')
      print(name .. i, shape, x:view(-1):dot(torch.range(1, x:nElement()):sin()))
   end
end

local function layer(module, ...)
   local x = torch.randn(...)
   local y = module:forward(x)
   module:zeroGradParameters()
   local dx = module:backward(x, torch.randn(y:size()))
   local dw = module.gradWeight and module.gradWeight:contiguous():view(-1) -- THNN reshapes a depthwise one
   show(torch.type(module), y, dx, dw or module.indices or module.noise)
end

local function loss(criterion, x, target)
   show(torch.type(criterion), criterion:forward(x, target), criterion:backward(x, target))
end

layer(nn.TemporalRowConvolution(4, 3, 2), 2, 9, 4)
layer(nn.SpatialDepthWiseConvolution(3, 2, 3, 3, 1, 1, 1, 1), 2, 3, 6, 6)
layer(nn.VolumetricFullConvolution(2, 3, 2, 3, 4, 1, 2, 1), 2, 2, 3, 4, 5)
layer(nn.SpatialAdaptiveMaxPooling(3, 2), 2, 3, 5, 7)
layer(nn.SpatialMaxPooling(3, 2, 2, 1, 1, 0), 2, 3, 5, 7)
layer(nn.RReLU(), 4, 5)
layer(nn.RReLU(0.1, 0.3, true), 4, 5)
layer(nn.ELU(0.5, true), 4, 5)
layer(nn.Sequential():add(nn.Abs()):add(nn.Sqrt(2)), 4, 5)
loss(nn.AbsCriterion(), torch.randn(3, 4), torch.randn(3, 4))
loss(nn.L1Cost(), torch.randn(3, 4))
loss(nn.MultiLabelMarginCriterion(), torch.randn(2, 3), torch.Tensor{{3, 1, 0}, {2, 0, 0}})
loss(nn.ClassNLLCriterion(torch.rand(3), true, 2), torch.randn(3, 3), torch.Tensor{3, 2, 1})

local x, grid, y, dx, to_grid = torch.randn(2, 3, 4, 5), torch.randn(2, 3, 3, 2), torch.Tensor(), torch.Tensor(), torch.Tensor()
x.THNN.SpatialGridSamplerBilinear_updateOutput(x:cdata(), grid:cdata(), y:cdata())
x.THNN.SpatialGridSamplerBilinear_updateGradInput(x:cdata(), dx:cdata(), grid:cdata(), to_grid:cdata(), y:cdata())
show('grid', y, dx, to_grid, torch.random())

for _ = 1, 1000 do -- often enough to be compiled
   assert(not pcall(nn.ClassNLLCriterion().forward, nn.ClassNLLCriterion(), x[1][1], torch.zeros(4)))
end
