-- Trains a network in plain Torch7, and prints the median seconds of a step and the last loss.
-- usage: th torch7.lua resnet|dcgan|vgg THREADS
require 'nn'
require 'optim'
torch.setdefaulttensortype('torch.FloatTensor')
torch.setnumthreads(tonumber(arg[2]))
torch.manualSeed(1)

local BATCH, STEPS = 32, 4

local function chain(...)
   local model = nn.Sequential()
   for _, module in ipairs{...} do model:add(module) end
   return model
end

local function normed(inputs, outputs, kernel, stride)
   local pad = math.floor((kernel - 1) / 2)
   return chain(nn.SpatialConvolution(inputs, outputs, kernel, kernel, stride, stride, pad, pad),
                nn.SpatialBatchNormalization(outputs))
end

-- Returns a function that takes one step on the gradients that `passes` adds up.
local function stepper(model, method, settings, passes)
   local parameters, gradients = model:getParameters()
   local function objective()
      gradients:zero()
      return passes(), gradients
   end
   return function() return select(2, method(objective, parameters, settings))[1] end
end

local function pass(model, criterion, input, target)
   local loss = criterion:forward(model:forward(input), target)
   model:backward(input, criterion:backward(model.output, target))
   return loss
end

local function classifier(model)
   local images, labels = torch.randn(BATCH, 3, 32, 32), torch.Tensor(BATCH):random(10)
   local criterion = nn.CrossEntropyCriterion()
   return stepper(model, optim.sgd, {learningRate = 0.001, momentum = 0.9},
                  function() return pass(model, criterion, images, labels) end)
end

local scripts = {}

function scripts.resnet() -- ResNet-18, for CIFAR
   local model, inputs = chain(normed(3, 64, 3, 1), nn.ReLU(true)), 64
   for _, outputs in ipairs{64, 64, 128, 128, 256, 256, 512, 512} do
      local stride = outputs / inputs
      local body = chain(normed(inputs, outputs, 3, stride), nn.ReLU(true), normed(outputs, outputs, 3, 1))
      local shortcut = stride == 1 and nn.Identity() or normed(inputs, outputs, 1, stride)
      model:add(nn.ConcatTable():add(body):add(shortcut)):add(nn.CAddTable(true)):add(nn.ReLU(true))
      inputs = outputs
   end
   return classifier(model:add(nn.SpatialAveragePooling(4, 4)):add(nn.View(512)):add(nn.Linear(512, 10)))
end

function scripts.vgg() -- VGG-16, for CIFAR
   local model, inputs = chain(), 3
   for stage, outputs in ipairs{64, 128, 256, 512, 512} do
      for _ = 1, stage < 3 and 2 or 3 do
         model:add(normed(inputs, outputs, 3, 1)):add(nn.ReLU(true))
         inputs = outputs
      end
      model:add(nn.SpatialMaxPooling(2, 2))
   end
   return classifier(model:add(chain(nn.View(512), nn.Linear(512, 512), nn.ReLU(true), nn.Linear(512, 10))))
end

function scripts.dcgan() -- for 64 by 64 pixels
   local function up(inputs, outputs) return nn.SpatialFullConvolution(inputs, outputs, 4, 4, 2, 2, 1, 1) end
   local generator = chain(nn.SpatialFullConvolution(100, 512, 4, 4))
   local critic = chain(nn.SpatialConvolution(3, 64, 4, 4, 2, 2, 1, 1), nn.LeakyReLU(0.2, true))
   for _, width in ipairs{512, 256, 128, 64} do
      generator:add(nn.SpatialBatchNormalization(width)):add(nn.ReLU(true))
      generator:add(up(width, width > 64 and width / 2 or 3))
   end
   for _, width in ipairs{64, 128, 256} do
      critic:add(normed(width, 2 * width, 4, 2)):add(nn.LeakyReLU(0.2, true))
   end
   generator:add(nn.Tanh())
   critic:add(chain(nn.SpatialConvolution(512, 1, 4, 4), nn.Sigmoid(), nn.View(-1)))

   local images, noise = torch.randn(BATCH, 3, 64, 64), torch.Tensor(BATCH, 100, 1, 1)
   local real, fake, criterion = torch.ones(BATCH), torch.zeros(BATCH), nn.BCECriterion()
   local judge = stepper(critic, optim.adam, {learningRate = 2e-5, beta1 = 0.5}, function()
      return pass(critic, criterion, images, real) + pass(critic, criterion, generator:forward(noise:normal()), fake)
   end)
   local forge = stepper(generator, optim.adam, {learningRate = 2e-5, beta1 = 0.5}, function()
      local loss = criterion:forward(critic.output, real)
      generator:backward(noise, critic:updateGradInput(generator.output, criterion:backward(critic.output, real)))
      return loss
   end)
   return function() return judge() + forge() end
end

local step, seconds, loss = scripts[arg[1]](), {}, nil
for turn = 0, STEPS - 1 do -- the first only warms up
   local timer = torch.Timer()
   loss = step()
   seconds[turn] = timer:time().real
end
table.sort(seconds)
print(seconds[math.ceil(#seconds / 2)], loss)
